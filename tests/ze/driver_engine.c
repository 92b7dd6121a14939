/* The stand-in's device: a clock that drifts and wraps, and engines that run commands. */
#include "driver.h"

#include <time.h>
#include <unistd.h>

#define DRIFT 1.0005

uint32_t kernel_clock_bits(void)
{
    const char *bits = getenv("STAND_IN_BITS");

    return bits ? (uint32_t)strtoul(bits, NULL, 10) : 32;
}

uint64_t device_ticks(void)
{
    static double origin;
    static uint64_t first;
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);

    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    if (!first) {
        const char *wrap = getenv("STAND_IN_WRAP_MS");

        origin = seconds;
        first = (UINT64_C(5) << 32) -
                (wrap ? strtoul(wrap, NULL, 10) : 100000) * (TICKS_PER_SECOND / 1000);
    }
    return first + (uint64_t)((seconds - origin) * DRIFT * TICKS_PER_SECOND);
}

void commands_add(struct commands *commands, const struct command *command)
{
    struct command *copy = malloc(sizeof *copy);

    require(copy, "there is memory");
    *copy = *command;
    copy->next = NULL;
    *(commands->first ? &commands->last->next : &commands->first) = copy;
    commands->last = copy;
}

static void count_uses(const struct command *command, int change)
{
    const struct object *events[] = {command->signal, command->wait, command->subject};

    for (size_t i = 0; i < 3; i++) {
        if (events[i])
            as(EVENT, events[i])->uses += change;
    }
    if (command->wait)
        command->wait->waits += change;
    command->list->uses += change;
}

static bool stands_for_latest(const struct object *event)
{
    return event->counts || event->converted;
}

void engine_submit(struct object *owner, const struct command *command)
{
    count_uses(command, 1);
    commands_add(&owner->queued, command);
    if (command->signal && stands_for_latest(command->signal)) {
        command->signal->latest = owner->queued.last;
        command->signal->signalled = false;
    }
}

static void pass_time(uint64_t until)
{
    for (uint64_t now; (now = device_ticks()) < until;) {
        pthread_mutex_unlock(&lock);
        if (until - now > TICKS_PER_SECOND / 1000)
            usleep(500);
        pthread_mutex_lock(&lock);
    }
}

static void act(const struct command *command)
{
    if (command->action == LAUNCH && command->to)
        ++*(uint32_t *)command->to;
    else if (command->action == COPY && command->size)
        memcpy(command->to, command->from, command->size);
    else if (command->action == FILL)
        memset(command->to, command->pattern, command->size);
    else if (command->action == RESET)
        command->subject->signalled = false;
    else if (command->action == FINISH)
        command->list->signalled = true;
    if (command->action == QUERY) {
        require(command->subject->signalled, "an event is signalled before a list queries it");
        memcpy(command->to, &command->subject->times, sizeof command->subject->times);
    }
}

static void run(const struct command *command)
{
    /* A barrier dawdles, so that the host can get at the event that it is about to wait for. */
    if (command->action == BARRIER)
        pass_time(device_ticks() + TICKS_PER_SECOND / 20000);
    while (command->wait && !command->wait->signalled)
        pthread_cond_wait(&changed, &lock);

    uint64_t start = device_ticks(), end = start + command->ticks;
    pass_time(end);
    act(command);
    if (command->signal &&
        (!stands_for_latest(command->signal) || command->signal->latest == command)) {
        uint64_t mask = getenv("STAND_IN_NO_TIMES") ? 0 : (UINT64_C(1) << kernel_clock_bits()) - 1;

        if (getenv("STAND_IN_SWAPPED"))
            start = end + command->ticks;
        command->signal->times =
            (ze_kernel_timestamp_result_t){.global = {start & mask, end & mask}, .context = {1, 2}};
        command->signal->signalled = true;
    }
}

static void *engine(void *pointer)
{
    struct object *owner = pointer;

    pthread_mutex_lock(&lock);
    while (!owner->stopping) {
        struct command *command = owner->queued.first;

        if (!command) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        run(command);
        count_uses(command, -1);
        owner->queued.first = command->next;
        free(command);
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

void engine_start(struct object *owner)
{
    require(!pthread_create(&owner->engine, NULL, engine, owner), "there are threads");
}

void engine_stop(struct object *owner)
{
    require(!owner->queued.first, "a queue or immediate list is idle when it is destroyed");
    owner->stopping = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(owner->engine, NULL);
    pthread_mutex_lock(&lock);
}
