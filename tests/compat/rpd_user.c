/* A program written for RPD's tracer, which is preloaded or else opened as RPD_LIBRARY names it. */
#include "opencl.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *rpd(const char *name)
{
    const char *library = getenv("RPD_LIBRARY");
    void *function = dlsym(library ? dlopen(library, RTLD_LAZY) : RTLD_DEFAULT, name);

    CHECK(function);
    return function;
}

static void call(const char *name)
{
    ((void (*)(void))rpd(name))();
}

static void push(const char *domain, const char *name, const char *args)
{
    ((void (*)(const char *, const char *, const char *))rpd("rpd_rangePush"))(domain, name, args);
}

/* The test looks at the file, and then sends a line. */
static void pause_for_test(void)
{
    puts("waiting");
    fflush(stdout);
    getchar();
}

static void calls(void)
{
    ping(number_argument(2));
}

/* Each stretch makes a power of two of calls, so that their sum tells which were traced. */
static void nesting(void)
{
    call("rpdstop");
    ping(1);
    call("rpdstart");
    ping(2);
    call("rpdstart");
    call("rpdstop");
    ping(4);
    call("rpdstop");
    ping(8);
}

static void older_names(void)
{
    call("_Z12init_tracingv");
    ping(1);
    call("_Z13start_tracingv");
    ping(2);
    call("_Z12stop_tracingv");
    ping(4);
}

static void ping_once(void)
{
    ping(1);
}

static void kernels(void)
{
    atexit(ping_once);
    call("rpdflush");

    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void nothing(void) {}", "nothing");
    call("rpdstart");
    for (int i = 0; i < 3; i++)
        OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &(size_t){8}, NULL, 0, NULL, NULL));
    OK(clFinish(cl.queue));
    call("rpdflush");
    pause_for_test();
}

static void flushes(void)
{
    push("app", "outer", "it's \"x\"");
    call("rpdflush");
    ping(3);
    errno = EDOM;
    call("rpdflush");
    CHECK(errno == EDOM);
    pause_for_test();
    push(NULL, "inner", NULL);
    ping(2);
    call("rpd_rangePop");
    call("rpd_rangePop");
    call("rpd_rangePop");
    ((void (*)(const char *, const char *, const char *))rpd("rpd_mark"))("app", "done", "");
}

static void *ping_and_flush(void *unused)
{
    for (int i = 0; i < 10; i++) {
        ping(number_argument(2));
        call("rpdflush");
    }
    return unused;
}

static void threads(void)
{
    pthread_t others[4];

    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&others[i], NULL, ping_and_flush, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(others[i], NULL);
}

static void killed(void)
{
    push("app", "doomed", "");
    ping(5);
    raise(SIGKILL);
}

static void in_two_parts(void)
{
    ping(3);
    call("rpdflush");
    pause_for_test();
    ping(number_argument(2));
    pause_for_test();
}

static void forks(void)
{
    ping(1);
    if (fork() == 0) {
        ping(2);
        _exit(0);
    }
    CHECK(wait(NULL) > 0 && chdir("/") == 0);
    closefrom(3);
    execl("/proc/self/exe", "rpd_user", "calls", "4", NULL);
}

static void alone(void)
{
    char line[512];
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, number_argument(2)) == 0);

    int lowest = dup(0);
    close(lowest);
    call("rpdflush");
    ping(1);
    call("rpdflush");
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    CHECK(sigpending(&signals) == 0 && !sigismember(&signals, SIGCHLD));
    CHECK(dup(0) == lowest && dup(0) == lowest + 1);

    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        CHECK(!strstr(line, "libsqlite"));
    fclose(maps);
    fclose(stdout);
    getchar();
}

MAIN(SCENARIO(calls), SCENARIO(nesting), SCENARIO(older_names), SCENARIO(kernels),
     SCENARIO(flushes), SCENARIO(threads), SCENARIO(killed), SCENARIO(in_two_parts),
     SCENARIO(forks), SCENARIO(alone))
