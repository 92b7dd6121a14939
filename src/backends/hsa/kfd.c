/*
 * Reading the lines of text in which the kernel's driver says what it does with each GPU's pages.
 * It keeps only a few KiB of them and drops the rest, so a thread reads them.
 */
#include "backends/hsa/paging.h"
#include "capture/table.h"

#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* From the kernel's kfd_ioctl.h, which not every distribution can compile. */
struct subscription {
    uint32_t gpu, fd;
};
#define SUBSCRIBE _IOWR('K', 0x1F, struct subscription)
#define LONGEST_LINE 96

/* Each subscription has a buffer of its own, so a storm of faults crowds out no migration. */
static const uint64_t masks[] = {HT_KFD_MIGRATION_LINES, HT_KFD_OTHER_LINES};

/* The driver does not say which size its buffer has. Linux 6.1 has the smaller. */
#define DRIVER_BUFFER 8192
#define OLD_DRIVER_BUFFER 1024

#define MOST_SOURCES (128 * HT_COUNT(masks))
#define STOP_CHECK_MS 200

struct source {
    int fd; /* -1 once it is closed */
    char identity[64];
    size_t held;
    char text[DRIVER_BUFFER + LONGEST_LINE + 1];
    struct ht_hsa_paging paging;
};

/* One for each start of the runtime, never freed, as its thread may outlast it. */
struct watcher {
    struct ht_lock lock; /* over the sources */
    _Atomic bool stopped;
    size_t count;
    struct source sources[];
};

static struct watcher *_Atomic current;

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
        ht_hsa_paging_take(&source->paging, line);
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
    struct pollfd waits[MOST_SOURCES];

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

/* Returns an errno value. */
static int subscribe(int driver, const struct ht_hsa_agent *agent, uint64_t mask,
                     struct source *source)
{
    struct subscription request = {.gpu = agent->driver_id};

    if (ioctl(driver, SUBSCRIBE, &request) < 0)
        return errno;
    source->fd = (int)request.fd;
    source->paging.device = agent->number;
    identify(source->fd, source->identity);
    HT_SYS(fcntl, source->fd, F_SETFD, FD_CLOEXEC);
    HT_SYS(fcntl, source->fd, F_SETFL, O_NONBLOCK);

    long written = HT_SYS(write, source->fd, &mask, sizeof mask);
    if (written < 0)
        ht_close(source->fd);
    return (int)-HT_MIN(written, 0);
}

/* The device is opened through libc, so that whatever redirects it for the runtime does for us. */
static int subscribe_all(struct watcher *watcher, const struct ht_hsa_agent *agents, size_t count)
{
    int driver = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    int error = driver < 0 ? errno : 0;

    for (size_t i = 0; !error && i < count; i++) {
        for (size_t m = 0; !error && agents[i].is_gpu && m < HT_COUNT(masks); m++) {
            error = subscribe(driver, &agents[i], masks[m], &watcher->sources[watcher->count]);
            watcher->count += !error;
        }
    }
    if (driver >= 0)
        ht_close(driver);
    return error;
}

/*
 * A subscriber with CAP_SYS_ADMIN is told of every process (kfd_smi_ev_enabled), by ids that mean
 * nothing in a container. So this thread puts that capability aside while it subscribes.
 */
static int subscribe_unprivileged(struct watcher *watcher, const struct ht_hsa_agent *agents,
                                  size_t count)
{
    struct __user_cap_header_struct thread = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    const uint32_t admin = CAP_TO_MASK(CAP_SYS_ADMIN);

    if (HT_SYS(capget, &thread, sets) < 0 || !(sets[0].effective & admin))
        return subscribe_all(watcher, agents, count);
    sets[0].effective &= ~admin;

    int error = (int)-HT_SYS(capset, &thread, sets);
    if (!error)
        error = subscribe_all(watcher, agents, count);
    sets[0].effective |= admin;
    HT_SYS(capset, &thread, sets);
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

void ht_hsa_kfd_load(void)
{
    size_t count, sources = 0;
    const struct ht_hsa_agent *agents = ht_hsa_agents(&count);

    for (size_t i = 0; i < count; i++) {
        if (agents[i].is_gpu && !agents[i].driver_id) {
            ht_warn("this HSA runtime is too old for page migration to be traced");
            return;
        }
        sources += agents[i].is_gpu * HT_COUNT(masks);
    }
    if (!sources)
        return;

    struct watcher *watcher = sources <= MOST_SOURCES
                                  ? ht_keep(sizeof *watcher + sources * sizeof *watcher->sources)
                                  : NULL;
    int error = watcher ? subscribe_unprivileged(watcher, agents, count) : ENOMEM;
    if (!error && !(error = start_thread(watcher))) {
        current = watcher;
        return;
    }
    if (watcher)
        close_sources(watcher);
    ht_warn("cannot follow /dev/kfd: %s; page migration is not traced", strerror(error));
}

void ht_hsa_kfd_drain(void)
{
    read_sources(current);
}

void ht_hsa_kfd_unload(void)
{
    struct watcher *watcher = atomic_exchange(&current, NULL);

    read_sources(watcher);
    if (watcher && ht_lock(&watcher->lock)) {
        watcher->stopped = true;
        close_sources(watcher);
        ht_unlock(&watcher->lock);
    }
}

void ht_hsa_kfd_forked(void)
{
    current = NULL;
}
