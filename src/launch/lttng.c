/*
 * The launcher's part of --transport lttng. On each host one keeper, a process outside the job's
 * group, holds the session for as long as any launcher is connected to it. So the session is
 * written out and the daemon stopped however the launchers end.
 */
#include "launch/child.h"
#include "launch/companion.h"
#include "launch/lttng_daemon.h"
#include "launch/preload.h"
#include "lttng/layout.h"
#include "session/text.h"
#include "util/report.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_LAUNCHER_MS 10000
#define ATTEMPTS 6000
#define PAUSE (10 * HT_MILLISECOND)

/* What the keeper tells each launcher. */
struct welcome {
    bool ready;
    char text[PATH_MAX]; /* the problem; or if ready, the daemon's home unless it is the user's */
};

static int keeper = -1;

static bool is_same_user(int connection)
{
    struct ucred peer;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

/* Returns the last launcher's connection, which it waits on, or -1. */
static int serve(int listener, const struct welcome *welcome)
{
    HT_VECTOR(struct pollfd) watched = {0};
    int last = -1;

    HT_PUSH(watched, (struct pollfd){listener, POLLIN, 0});
    while (last < 0 &&
           poll(watched.items, watched.count, watched.count > 1 ? -1 : FIRST_LAUNCHER_MS)) {
        int fresh = watched.items[0].revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;

        if (fresh >= 0 && is_same_user(fresh)) {
            send(fresh, welcome, sizeof *welcome, MSG_NOSIGNAL);
            HT_PUSH(watched, (struct pollfd){fresh, POLLIN, 0});
        } else if (fresh >= 0) {
            close(fresh);
        }
        for (size_t i = watched.count - 1; i > 0; i--) {
            if (!watched.items[i].revents)
                continue;
            if (watched.count == 2)
                last = watched.items[i].fd;
            else
                close(watched.items[i].fd);
            watched.items[i] = watched.items[--watched.count];
        }
    }
    free(watched.items);
    return last;
}

/* babeltrace2 looks no further into a folder that is a trace, so it is given a link. */
static void add_link(const char *folder)
{
    char target[PATH_MAX], link[PATH_MAX];

    HT_SYS(symlinkat, ht_path(target, "%s/" HT_LTTNG_FOLDER, ht_base_name(folder)), AT_FDCWD,
           ht_path(link, "%s" HT_LTTNG_FOLDER, folder));
}

static _Noreturn void keep(int listener, const struct ht_meeting *meeting)
{
    static struct ht_lttng lttng;
    struct welcome welcome = {0};
    char output[PATH_MAX];

    prctl(PR_SET_NAME, "lttng-keeper");
    ht_signals_block();
    signal(SIGCHLD, SIG_DFL);
    unsetenv("LD_PRELOAD");
    for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);

    /* A rank that comes after the others have gone starts another keeper, hence the number. */
    ht_mkdir(ht_path(output, "%s/" HT_LTTNG_FOLDER, meeting->session.folder));
    ht_path(output, "%s/" HT_LTTNG_FOLDER "/%d", meeting->session.folder, getpid());
    if ((welcome.ready = ht_lttng_start(&lttng, output, meeting->job.id)))
        add_link(meeting->session.folder);
    ht_path(welcome.text, "%s",
            !welcome.ready     ? lttng.problem
            : lttng.is_private ? lttng.home
                               : "");

    int last = serve(listener, &welcome);
    close(listener);
    if (welcome.ready && !ht_lttng_end_session(&lttng)) {
        meeting->session.page->truncated = 1;
        ht_session_warn(meeting->session.page,
                        ht_path(output, "the LTTng session may lack events: %s", lttng.problem));
    }

    bool stopped = ht_lttng_stop(&lttng);
    close(last);
    for (; !stopped; stopped = ht_lttng_stop(&lttng))
        ht_sleep(20 * PAUSE);
    _exit(0);
}

/* Whoever can bind the host's address starts the keeper. Returns a connection to it, or -1. */
static int reach_keeper(const struct ht_meeting *meeting, struct welcome *welcome)
{
    const char *folder = meeting->session.folder;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hetrace-%016" PRIx64,
                          ht_hash(meeting->job.id, folder, strlen(folder)));
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        ht_helper_fork(fd, true) == 0)
        keep(fd, meeting);
    close(fd);
    fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, size) == 0 && is_same_user(fd) &&
        recv(fd, welcome, sizeof *welcome, 0) == sizeof *welcome)
        return fd;
    close(fd);
    return -1;
}

/* Without LTTng's guard, a program that closes all descriptors gets LTTng's writes in its files. */
static void preload_guard(void)
{
    char guard[PATH_MAX];
    const char *others = getenv("LD_PRELOAD");

    if (others && ht_library_find("liblttng-ust-fd.so.1", guard)) {
        char *all = ht_format("%s:%s", others, guard);

        setenv("LD_PRELOAD", all, 1);
        free(all);
    }
}

static bool before(const struct ht_config *config, struct ht_meeting *meeting)
{
    struct welcome welcome = {.text = "its keeper did not answer"};
    char folder[PATH_MAX], path[PATH_MAX];

    if (!config->through_lttng)
        return true;
    if (!ht_library_folder(folder))
        return false;
    if (!ht_exists(ht_path(path, "%s/hetrace/libhetrace-lttng.so", folder)))
        return HT_FAIL("--transport lttng needs a build of hetrace that found lttng-ust 2.13 and "
                       "babeltrace2");
    for (int i = 0; i < ATTEMPTS && (keeper = reach_keeper(meeting, &welcome)) < 0; i++)
        ht_sleep(PAUSE);
    if (!welcome.ready)
        return HT_FAIL("cannot start an LTTng session: %s", welcome.text);
    if (welcome.text[0])
        setenv("LTTNG_HOME", welcome.text, 1);
    preload_guard();
    setenv(HT_LTTNG_VARIABLE, "1", 1);
    setenv("LTTNG_UST_ALLOW_BLOCKING", "1", 1);
    setenv("LTTNG_UST_REGISTER_TIMEOUT", "30000", 0);
    return true;
}

/* The keeper hangs up at once on all but the last, and on that one once the trace is whole. */
static void after(const struct ht_config *config, struct ht_meeting *meeting)
{
    char nothing;

    (void)config, (void)meeting;
    if (keeper < 0)
        return;
    shutdown(keeper, SHUT_WR);
    while (recv(keeper, &nothing, 1, 0) < 0 && errno == EINTR)
        continue;
    close(keeper);
}

static const struct ht_companion lttng_companion = {before, after};
HT_REGISTER(companions, lttng_companion);
