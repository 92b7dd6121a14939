/*
 * Pages that the kernel's driver moves between host and device, from the lines of text that it
 * writes for each GPU. It keeps only a few KiB of them and drops the rest, so a thread reads them.
 */
#include "backends/hsa/runtime.h"
#include "capture/table.h"
#include "session/clock.h"
#include "session/text.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* From the kernel's kfd_ioctl.h, which not every distribution can compile. */
struct subscription {
    uint32_t gpu, fd;
};
#define SUBSCRIBE _IOWR('K', 0x1F, struct subscription)
#define LONGEST_LINE 96
enum { MIGRATE_START = 5, MIGRATE_END = 6 };

/* The driver does not say which size its buffer has. Linux 6.1 has the smaller. */
#define DRIVER_BUFFER 8192
#define OLD_DRIVER_BUFFER 1024

#define MOST_GPUS 64
#define STOP_CHECK_MS 200

struct line {
    uint64_t kind, ns, page, pages, from, to, error;
};

struct source {
    int fd; /* -1 once it is closed */
    uint32_t device;
    char identity[64];
    size_t held;
    char text[DRIVER_BUFFER + LONGEST_LINE + 1];
    struct line started[32]; /* several threads may be migrating at once */
    size_t starts;
};

/* One for each start of the runtime, never freed, as its thread may outlast it. */
struct watcher {
    struct ht_lock lock; /* over the sources */
    _Atomic bool stopped;
    size_t count;
    struct source sources[];
};

static struct watcher *_Atomic current;

/* Reads a number and the text that must follow it. */
static bool field(char **at, int base, const char *then, uint64_t *value)
{
    char *end;

    *value = strtoull(*at, &end, base);
    if (end == *at || !ht_starts_with(end, then))
        return false;
    *at = end + strlen(then);
    return true;
}

/* `KIND NS -PID @PAGE(PAGES) FROM->TO`, then for an end `TRIGGER` and in newer kernels `ERROR`. */
static bool parse(char *at, struct line *line)
{
    uint64_t unused;

    *line = (struct line){0};
    if (!field(&at, 16, " ", &line->kind) || !field(&at, 10, " -", &line->ns) ||
        !field(&at, 10, " @", &unused) || !field(&at, 16, "(", &line->page) ||
        !field(&at, 16, ") ", &line->pages) || !field(&at, 16, "->", &line->from) ||
        !field(&at, 16, " ", &line->to))
        return false;
    if (line->kind == MIGRATE_END && field(&at, 10, " ", &unused))
        field(&at, 10, "", &line->error);
    return true;
}

static void report(const struct source *source, const struct line *start, const struct line *end)
{
    uint64_t boot_ns = ht_clock_read_ns(CLOCK_BOOTTIME);
    uint64_t offset = ht_trace_ns(ht_now()) - boot_ns;
    const char *name = !end->from ? "migrate host to device"
                       : !end->to ? "migrate device to host"
                                  : "migrate device to device";
    if (*ht_process.tracing & 1)
        ht_hsa_emit_transfer(name, start->ns + offset, end->ns + offset, 0, NULL, source->device,
                             end->pages * (uint64_t)getpagesize());
}

static void take_line(struct source *source, char *text)
{
    const size_t room = HT_COUNT(source->started);
    struct line line;

    if (!parse(text, &line)) {
        ht_warn("/dev/kfd describes page migration in a form that hetrace does not know");
        ht_device_lost();
        return;
    }
    if (line.kind == MIGRATE_START)
        source->started[source->starts++ % room] = line;
    if (line.kind != MIGRATE_END)
        return;

    /* Newest first, since older kernels write no end for a migration that fails. */
    for (size_t age = 1; age <= HT_MIN(source->starts, room); age++) {
        struct line *start = &source->started[(source->starts - age) % room];

        if (start->kind && start->page == line.page && start->from == line.from &&
            start->to == line.to && start->ns <= line.ns) {
            if (!line.error)
                report(source, start, &line);
            start->kind = 0;
            return;
        }
    }
    ht_device_lost();
}

static void identify(int fd, char identity[64])
{
    char path[PATH_MAX];
    long length =
        HT_SYS(readlinkat, AT_FDCWD, ht_path(path, "/proc/self/fd/%d", fd), identity, 64 - 1);

    identity[HT_MAX(length, 0)] = '\0';
}

/* The program may have closed the descriptor, and have a file of its own under that number. */
static bool still_ours(struct source *source)
{
    char identity[sizeof source->identity];

    if (source->fd < 0)
        return false;
    identify(source->fd, identity);
    if (strcmp(identity, source->identity) == 0)
        return true;
    ht_warn("the program closed hetrace's link to /dev/kfd, so later page migration is not traced");
    source->fd = -1;
    return false;
}

static bool nearly_fills(long size, long buffer)
{
    return size <= buffer && size > buffer - LONGEST_LINE;
}

/* Returns whether more may be waiting. */
static bool read_source(struct source *source)
{
    if (!still_ours(source))
        return false;

    long size = HT_SYS(read, source->fd, source->text + source->held, DRIVER_BUFFER);
    if (size == -EAGAIN || size == -EINTR)
        return false;
    if (size <= 0) {
        ht_warn("/dev/kfd stopped reporting, so later page migration is not traced");
        ht_close(source->fd);
        source->fd = -1;
        return false;
    }
    if (nearly_fills(size, DRIVER_BUFFER) || nearly_fills(size, OLD_DRIVER_BUFFER))
        ht_warn("pages migrated faster than hetrace could follow, so some may be missing");

    char *line = source->text, *end = line + source->held + size;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
        *stop = '\0';
        take_line(source, line);
    }
    source->held = HT_MIN((size_t)(end - line), LONGEST_LINE);
    memmove(source->text, line, source->held);
    return size == DRIVER_BUFFER;
}

static void read_sources(struct watcher *watcher)
{
    if (!watcher || !ht_lock(&watcher->lock))
        return;
    for (size_t i = 0; i < watcher->count; i++) {
        while (read_source(&watcher->sources[i])) {
        }
    }
    ht_unlock(&watcher->lock);
}

static void close_sources(struct watcher *watcher)
{
    for (struct source *s = watcher->sources; s < watcher->sources + watcher->count; s++) {
        if (still_ours(s))
            ht_close(s->fd);
        s->fd = -1;
    }
}

static void *watch(void *pointer)
{
    struct watcher *watcher = pointer;
    struct pollfd waits[MOST_GPUS];

    while (!watcher->stopped) {
        struct timespec timeout = {.tv_nsec = STOP_CHECK_MS * HT_MILLISECOND};

        ht_lock(&watcher->lock);
        for (size_t i = 0; i < watcher->count; i++)
            waits[i] = (struct pollfd){watcher->sources[i].fd, POLLIN, 0};
        ht_unlock(&watcher->lock);
        if (HT_SYS(ppoll, waits, watcher->count, &timeout) > 0)
            read_sources(watcher);
    }
    return NULL;
}

/* Returns an errno value. Without the flag that asks for all, events are this process's alone. */
static int subscribe(int driver, const struct ht_hsa_agent *agent, struct source *source)
{
    struct subscription request = {.gpu = agent->driver_id};
    uint64_t mask = 1U << (MIGRATE_START - 1) | 1U << (MIGRATE_END - 1);

    if (ioctl(driver, SUBSCRIBE, &request) < 0)
        return errno;
    source->fd = (int)request.fd;
    source->device = agent->number;
    identify(source->fd, source->identity);
    HT_SYS(fcntl, source->fd, F_SETFD, FD_CLOEXEC);
    HT_SYS(fcntl, source->fd, F_SETFL, O_NONBLOCK);

    long written = HT_SYS(write, source->fd, &mask, sizeof mask);
    if (written < 0)
        ht_close(source->fd);
    return (int)-HT_MIN(written, 0);
}

/* Through libc, as the runtime opens it, so that whatever redirects the device for it does for us.
 */
static int subscribe_all(struct watcher *watcher, const struct ht_hsa_agent *agents, size_t count)
{
    int driver = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    int error = driver < 0 ? errno : 0;

    for (size_t i = 0; !error && i < count; i++) {
        if (agents[i].is_gpu &&
            !(error = subscribe(driver, &agents[i], &watcher->sources[watcher->count])))
            watcher->count++;
    }
    if (driver >= 0)
        ht_close(driver);
    return error;
}

static int start_thread(struct watcher *watcher)
{
    uint64_t mask = ht_signals_block();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, watch, watcher);

    if (!error)
        pthread_detach(thread);
    ht_signals_restore(mask);
    return error;
}

void ht_hsa_migration_load(void)
{
    size_t count, gpus = 0;
    const struct ht_hsa_agent *agents = ht_hsa_agents(&count);

    for (size_t i = 0; i < count; i++) {
        if (agents[i].is_gpu && !agents[i].driver_id) {
            ht_warn("this HSA runtime is too old for page migration to be traced");
            return;
        }
        gpus += agents[i].is_gpu;
    }
    if (!gpus)
        return;

    struct watcher *watcher =
        gpus <= MOST_GPUS ? ht_keep(sizeof *watcher + gpus * sizeof *watcher->sources) : NULL;
    int error = watcher ? subscribe_all(watcher, agents, count) : ENOMEM;
    if (!error && !(error = start_thread(watcher))) {
        current = watcher;
        return;
    }
    if (watcher)
        close_sources(watcher);
    ht_warn("cannot follow /dev/kfd: %s; page migration is not traced", strerror(error));
}

void ht_hsa_migration_drain(void)
{
    read_sources(current);
}

void ht_hsa_migration_unload(void)
{
    struct watcher *watcher = atomic_exchange(&current, NULL);

    read_sources(watcher);
    if (watcher && ht_lock(&watcher->lock)) {
        watcher->stopped = true;
        close_sources(watcher);
        ht_unlock(&watcher->lock);
    }
}

void ht_hsa_migration_forked(void)
{
    current = NULL;
}
