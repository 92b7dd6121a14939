/* Running the queues as far as they could go, to find what holds up a thread that waits on one. */
#include "analysis/explain/devices.h"

#define TASKS_NAMED 3

static bool is_met(const struct ht_signal *signal)
{
    return !signal->needs_host &&
           (!signal->after.queue || signal->after.queue->passed >= signal->after.number);
}

static const struct ht_signal *first_unmet(const struct ht_task *task)
{
    HT_EACH (signal, task->awaits) {
        if (!is_met(*signal))
            return *signal;
    }
    return NULL;
}

/* The first operation that cannot end in the group at the head of a queue, or NULL. */
static struct ht_task *reach_group(struct ht_hang_devices *devices, struct ht_lineup *queue)
{
    uint64_t group = ht_task_at(queue, queue->passed + 1)->group;
    struct ht_task *stuck = NULL;

    for (uint64_t number = queue->passed + 1; number <= queue->submitted; number++) {
        struct ht_task *task = ht_task_at(queue, number);

        if (!task->channel || task->group != group)
            break;
        if (!ht_nccl_reach(devices, queue, task) && !stuck)
            stuck = task;
    }
    return stuck;
}

static void run(struct ht_hang_devices *devices, struct ht_lineup *queue)
{
    uint64_t before = queue->passed, group = 0;

    for (; queue->passed < queue->submitted; queue->passed++) {
        const struct ht_task *task = ht_task_at(queue, queue->passed + 1);
        const struct ht_signal *unmet = first_unmet(task);

        if (unmet && unmet->after.queue)
            HT_PUSH(unmet->after.queue->followers, queue);
        if (unmet || (task->channel && task->group != group && reach_group(devices, queue)))
            break;
        group = task->group;
    }
    while (queue->passed > before && queue->followers.count)
        HT_PUSH(devices->runnable, queue->followers.items[--queue->followers.count]);
}

void ht_hang_devices_finish(struct ht_hang *hang)
{
    struct ht_hang_devices *devices = hang->devices;

    ht_nccl_finish(devices);
    HT_EACH (each, devices->queues.values) {
        struct ht_lineup *queue = *each;

        queue->passed = queue->finished;
        HT_PUSH(devices->runnable, queue);
    }
    while (devices->runnable.count)
        run(devices, devices->runnable.items[--devices->runnable.count]);
}

static void note_task(struct ht_party *party, const struct ht_task *task, const char *words)
{
    if (task->kernel)
        ht_party_note(party, task->at, "%s kernel %s, from", words, task->kernel);
    else
        ht_party_note(party, task->at, "%s the work of", words);
}

/* Follows an unmet goal from queue to queue, to what can never end. */
static void link_goal(struct ht_hang *hang, struct ht_party *party, const struct ht_signal *signal)
{
    const struct ht_task *task = NULL;
    size_t mark = ++hang->marks;

    while (signal && !signal->needs_host && signal->after.queue->mark != mark) {
        struct ht_lineup *queue = signal->after.queue;

        queue->mark = mark;
        task = ht_task_at(queue, queue->passed + 1);
        signal = first_unmet(task);
        if (!signal)
            ht_nccl_link_task(hang, party, reach_group(hang->devices, queue));
    }
    if (!signal)
        return;
    if (signal->needs_host) {
        party->what = "for an event that was never set";
        ht_party_note(party, signal->created, "the event is from");
    } else {
        party->what = "(its queues wait for each other)";
        ht_party_await(party, party);
    }
    if (task)
        note_task(party, task, "it holds up");
}

/* Work is seen to finish only when the tracer next looks, so the first may not be the culprit. */
static void name_work(struct ht_party *party, const ht_goals *goals)
{
    struct ht_map places = {0};

    HT_EACH (goal, *goals) {
        struct ht_lineup *queue = goal->after.queue;

        if (!queue)
            continue;
        for (uint64_t number = queue->finished + 1;
             number <= goal->after.number && places.keys.count <= TASKS_NAMED; number++) {
            const struct ht_task *task = ht_task_at(queue, number);
            const void *place[] = {task->at.origin, task->kernel};
            size_t known = places.keys.count;

            if (task->is_refused)
                continue;
            party->what = "for the device";
            if (task->at.time_ns == party->at.time_ns ||
                ht_map_add(&places, place, sizeof place) < known)
                continue;
            if (known < TASKS_NAMED)
                note_task(party, task, "not seen to finish:");
            else
                ht_party_note(party, (struct ht_moment){0}, "and more behind those");
        }
    }
    ht_map_free(&places);
}

void ht_hang_devices_link(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_actor *actor = ht_actor_of(hang, thread);
    ht_goals goals = {0};

    if (ht_class_is_nccl(actor->party->at.class) && ht_nccl_link_joining(hang, thread))
        return;
    if (actor->call)
        ht_goals_of_call(hang, thread, actor->call, &goals);
    else
        ht_goals_of_handle(hang, thread->process, actor->poll_argument, &goals);

    /* A launch waits when its queue is full, and many calls wait for the whole device. */
    if (!goals.count && ht_blocking_of(actor->party->at.class) != HT_BLOCKING_NO)
        ht_goals_of_process(hang, thread->process, &goals);

    const struct ht_signal *unmet = NULL;
    HT_EACH (goal, goals)
        unmet = unmet || is_met(goal) ? unmet : goal;
    if (unmet)
        link_goal(hang, actor->party, unmet);
    else
        name_work(actor->party, &goals);
    free(goals.items);
}
