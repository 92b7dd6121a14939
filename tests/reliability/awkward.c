/* Things that a program may do, and that a tracer is likely to get wrong. */
#include "opencl.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool stop;
static atomic_long launches;

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static void in_child(void (*work)(void))
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        alarm(100);
        work();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Its child has ended long before it is waited for. It stops itself, too. */
static void late_wait(void)
{
    pid_t child = fork();
    siginfo_t info;
    int status;

    if (child == 0)
        _exit(5);
    CHECK(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) == 0);
    ping(1);
    printf("%d\n", getpid());
    fflush(stdout);
    raise(SIGSTOP);
    ping(1);
    CHECK(waitpid(-1, &status, __WALL) == child && WEXITSTATUS(status) == 5);
    CHECK(waitpid(-1, &status, __WALL) == -1 && errno == ECHILD);
}

static void *ping_once(void *unused)
{
    ping(1);
    return unused;
}

static void refused_launch(void)
{
    clEnqueueNDRangeKernel(NULL, NULL, 1, NULL, NULL, NULL, 0, NULL, NULL);
    clFinish(NULL);
}

static void fork_among_first_calls(void)
{
    pthread_t threads[] = {start(ping_once), start(ping_once), start(ping_once)};

    in_child(refused_launch);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *launch_until_stopped(void *unused)
{
    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void early(void) {}", "early");

    for (; !stop; usleep(200)) {
        OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        launches++;
    }
    OK(clFinish(cl.queue));
    return unused;
}

/* A thread's first call and the timing of launches are where the tracer takes locks. */
static void forks_at_bad_moments(void)
{
    for (int i = 0; i < 25; i++)
        in_child(fork_among_first_calls);

    pthread_t launcher = start(launch_until_stopped);
    while (!launches)
        usleep(1000);
    for (int i = 0; i < 25; i++)
        in_child(refused_launch);
    stop = true;
    pthread_join(launcher, NULL);
}

static void launches_with_no_wait(void)
{
    pthread_t launcher = start(launch_until_stopped);

    puts("ready");
    fflush(stdout);
    getchar();
    stop = true;
    pthread_join(launcher, NULL);
}

static void *ping_and_stay(void *unused)
{
    ping(10);
    stop = true;
    pause();
    return unused;
}

static void execs(void)
{
    ping(1);
    CHECK(execl("/no/such/program", "x", NULL) == -1 && errno == ENOENT);
    ping(2);
    start(ping_and_stay);
    while (!stop)
        usleep(1000);
    execv(arguments[2], arguments + 2);
    CHECK(false);
}

/* A stand-in for a quota, which few kernels can set on a file system that a test may mount. */
static void over_quota(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwritev, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDQUOT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    ping(1);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, filter}) == 0);
    ping(number_argument(2));
}

/* The environment lies just above the first thread's stack. */
static void list_past_the_stack(void)
{
    cl_event one = NULL;

    clEnqueueMarkerWithWaitList(NULL, 100000, &one, NULL);
}

MAIN(SCENARIO(late_wait), SCENARIO(forks_at_bad_moments), SCENARIO(launches_with_no_wait),
     SCENARIO(execs), SCENARIO(over_quota), SCENARIO(list_past_the_stack))
