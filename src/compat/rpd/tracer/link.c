/* Finding or starting the writer, and waiting for it. */
#include "compat/rpd/tracer/link.h"

#include "capture/detach.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "compat/rpd/writer/protocol.h"
#include "session/clock.h"
#include "session/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The program waits for the writer while the file changes, and for this long while it does not. */
#define PATIENCE (10 * HT_SECOND)

static char session[PATH_MAX], file[PATH_MAX];
static const char *trace;

/* A mapping holds the lock. A forked child has it too, and it goes at exec or any death. */
static void *_Atomic presence;

static bool gives_way;
static struct stat first_stderr;

static void pass_on(const char *text, size_t size)
{
    struct stat now;

    if (HT_SYS(fstat, STDERR_FILENO, &now) == 0 && now.st_ino == first_stderr.st_ino &&
        now.st_dev == first_stderr.st_dev)
        HT_SYS(write, STDERR_FILENO, text, size);
}

/* ht_warn would leave it for the writer to say. */
HT_PRINTF(1, 2) static void complain(const char *format, ...)
{
    char line[1024] = "hetrace: ", *end = line + strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(end, sizeof line - strlen(line) - 1, format, arguments);
    va_end(arguments);
    pass_on(line, (size_t)(stpcpy(end + strlen(end), "\n") - line));
}

static uint64_t last_change(void)
{
    struct stat status = {0};

    HT_SYS(newfstatat, AT_FDCWD, file, &status, 0);
    return (uint64_t)status.st_mtim.tv_sec * HT_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

/* Reads to the end, and keeps what fits with a NUL after it. Returns its size, or -errno. */
static long hear(int fd, char *text, size_t room)
{
    uint64_t deadline = ht_monotonic_ns() + PATIENCE, change = last_change();
    size_t size = 0;

    for (;;) {
        long got = HT_SYS(recvfrom, fd, text + size, room - 1 - size, MSG_DONTWAIT);

        size += (size_t)HT_MAX(got, 0);
        text[size] = '\0';
        if (got <= 0 && got != -EAGAIN && got != -EINTR)
            return got ? got : (long)size;
        if (size == room - 1)
            return (long)size;
        if (last_change() != change) {
            change = last_change();
            deadline = ht_monotonic_ns() + PATIENCE;
        } else if (ht_monotonic_ns() >= deadline) {
            return -ETIMEDOUT;
        }
        HT_SYS(ppoll, (&(struct pollfd){fd, POLLIN, 0}), 1, (&(struct timespec){1, 0}), NULL);
    }
}

/* Joins a session if its writer is there, and writes the file that we want. NULL wants any. */
static bool join(const char *value, const char *wanted)
{
    char path[PATH_MAX], name[PATH_MAX];
    const char *colon = strchr(ht_path(session, "%s", value), ':');

    if (!colon ||
        ht_read_file(ht_path(path, "%s/" HT_RPD_NAME_FILE, colon + 1), name, sizeof name) <= 0 ||
        (wanted && ht_compare(name, wanted) != 0))
        return false;

    int fd = ht_open(path, O_RDONLY), probe = -1;
    if (fd >= 0 && HT_SYS(flock, fd, LOCK_SH | LOCK_NB) == 0 &&
        (probe = ht_rpd_socket(colon + 1, SYS_connect)) >= 0)
        presence = ht_map_file(fd, 1, false);
    if (probe >= 0)
        ht_close(probe);
    if (fd >= 0)
        ht_close(fd);
    if (!presence)
        return false;
    trace = colon + 1;
    ht_path(file, "%s/" HT_RPD_FILE_LINK, trace);
    return true;
}

static void find_writer(char path[PATH_MAX])
{
    char self[PATH_MAX] = "";

    HT_EACH_MODULE (module, ht_first_module()) {
        if (module->l_ld == _DYNAMIC && !realpath(module->l_name, self))
            ht_path(self, "%s", module->l_name);
    }
    ht_path(path, "%.*shetrace/" HT_RPD_WRITER, (int)(ht_base_name(self) - self), self);
}

static bool start_writer(const char *name)
{
    char path[PATH_MAX], answer[PATH_MAX];

    find_writer(path);
    ht_path(file, "%s", name);

    int fd =
        ht_exists(path) ? ht_run_detached(path, (const char *const[]){path, name, NULL}) : -ENOENT;
    long size = fd < 0 ? fd : hear(fd, answer, sizeof answer);
    bool ready = size > 0 && answer[0] == HT_RPD_READY;
    bool joined = ready && join(answer + 1, NULL);

    if (fd >= 0)
        ht_close(fd);
    if (size > 0 && !ready)
        pass_on(answer, (size_t)size);
    else if (!joined)
        complain("cannot run %s: %s", path, size < 0 ? strerror((int)-size) : "it gave no answer");
    if (!joined)
        complain("this run is not traced");
    return joined;
}

/* Returns whether there is one. The loader binds the program to whichever copy comes first. */
static bool find_other_copy(bool *we_are_first)
{
    *we_are_first = false;
    HT_EACH_MODULE (module, ht_first_module()) {
        if (module->l_ld == _DYNAMIC)
            *we_are_first = true;
        else if (ht_module_is_ours(module))
            return true;
    }
    return false;
}

const char *ht_drop_in_session(void)
{
    const char *parent = getenv(HT_SESSION_VARIABLE), *name = getenv("RPDT_FILENAME");
    bool first;

    HT_SYS(fstat, STDERR_FILENO, &first_stderr);
    HT_NEXT(setenv)("RPDT_LOADED", "1", 1);
    name = name && name[0] ? name : NULL;
    if (parent && !parent[0])
        return "";
    if ((gives_way = find_other_copy(&first))) {
        complain("librpd_tracer.so writes no file under hetrace; `hetrace export` makes one");
        return first && parent ? parent : "";
    }
    if (!(parent && join(parent, name)) && !start_writer(name ? name : "trace.rpd"))
        session[0] = '\0';
    HT_NEXT(setenv)(HT_SESSION_VARIABLE, session, 1);
    return session;
}

bool ht_rpd_gives_way(void)
{
    return gives_way;
}

void ht_rpd_flush(bool leaving)
{
    static _Atomic bool told;
    char answer[2048];

    if (!presence)
        return;

    /* Connected first, since the writer may end as soon as the lock has gone. */
    int fd = ht_rpd_socket(trace, SYS_connect);
    void *lock = leaving ? atomic_exchange(&presence, NULL) : NULL;
    if (lock)
        ht_unmap(lock, 1);

    long size = fd < 0 ? fd : HT_SYS(sendto, fd, "", 1, MSG_NOSIGNAL);
    if (size > 0)
        size = hear(fd, answer, sizeof answer);
    if (fd >= 0)
        ht_close(fd);
    if (size > 0)
        pass_on(answer, (size_t)size);
    else if (size == -ETIMEDOUT)
        complain("the RPD file is locked or slow; its events will be added in the background");
    else if (size < 0 && !atomic_exchange(&told, true))
        complain("cannot reach " HT_RPD_WRITER
                 ": %s; the events are kept in %s, for `hetrace export`",
                 strerror((int)-size), trace);
}
