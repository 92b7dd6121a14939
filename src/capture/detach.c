/* Starting a helper, which must raise no SIGCHLD, be nothing to wait for, and hold no pipe. */
#include "capture/detach.h"

#include "session/sys.h"
#include "session/text.h"

#include <alloca.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)64 << 10)
#define MOST_DESCRIPTORS 65536

struct spawn {
    const char *path;
    const char *const *argv;
    char **environment;
    char *stacks;
    int socket;
    bool stays;
};

static int run_helper(void *pointer)
{
    const struct spawn *spawn = pointer;

    return (int)HT_SYS(execve, spawn->path, spawn->argv, spawn->environment);
}

static void close_from(int first)
{
#ifdef SYS_close_range
    if (HT_SYS(close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (int fd = first; fd < MOST_DESCRIPTORS; fd++)
        ht_close(fd);
}

/* An exec would make this an ordinary child, so the helper is a child of this one. */
static int run_go_between(void *pointer)
{
    const struct spawn *spawn = pointer;

    HT_SYS(setsid, 0);
    HT_SYS(dup3, spawn->socket, STDERR_FILENO, 0);
    HT_SYS(fcntl, STDERR_FILENO, F_SETFD, 0);
    ht_close(STDIN_FILENO);
    ht_close(STDOUT_FILENO);
    close_from(STDERR_FILENO + 1);

    int pid =
        clone(run_helper, spawn->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, pointer);
    ht_close(STDERR_FILENO);
    if (spawn->stays && pid > 0)
        HT_SYS(wait4, pid, NULL, 0, NULL);
    return 0;
}

/* The first process of a container, for one, would be given the helper as an orphan. */
static bool adopts_orphans(void)
{
    int subreaper = 0;

    HT_SYS(prctl, PR_GET_CHILD_SUBREAPER, &subreaper);
    return subreaper || HT_SYS(getpid, 0) == 1;
}

int ht_run_detached(const char *path, const char *const *argv)
{
    size_t count = 0, kept = 0;
    int ends[2];

    while (environ && environ[count])
        count++;

    struct spawn spawn = {path, argv, alloca((count + 1) * sizeof *environ),
                          .stays = adopts_orphans()};
    for (size_t i = 0; i < count; i++) {
        if (!ht_starts_with(environ[i], "LD_PRELOAD="))
            spawn.environment[kept++] = environ[i];
    }
    spawn.environment[kept] = NULL;

    long error = HT_SYS(socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    if (error)
        return (int)error;
    spawn.socket = ends[1];
    spawn.stacks = ht_map_memory(2 * STACK_SIZE);

    /* With no signal for its end, only a wait that asks for clones can see this child. */
    int pid = spawn.stacks ? clone(run_go_between, spawn.stacks + 2 * STACK_SIZE,
                                   spawn.stays ? 0 : CLONE_VM | CLONE_VFORK, &spawn)
                           : -1;
    error = pid >= 0 ? 0 : spawn.stacks ? -errno : -ENOMEM;
    if (!error && !spawn.stays)
        HT_SYS(wait4, pid, NULL, __WCLONE, NULL);
    if (spawn.stacks)
        ht_unmap(spawn.stacks, 2 * STACK_SIZE);
    ht_close(ends[1]);
    if (error)
        ht_close(ends[0]);
    return error ? (int)error : ends[0];
}
