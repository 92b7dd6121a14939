/* Programs whose tracing is started, stopped and bounded. */
#include "opencl.h"

#include <hetrace/hetrace.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void launch(const struct setup *cl, cl_kernel kernel, long times)
{
    for (long i = 0; i < times; i++)
        OK(clEnqueueNDRangeKernel(cl->queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    OK(clFinish(cl->queue));
}

static void region(void)
{
    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void early(void) {}", "early");

    launch(&cl, kernel, 2);
    ping(10);
    hetrace_start();
    launch(&cl, kernel, 3);
    ping(20);
    hetrace_stop();
    launch(&cl, kernel, 5);
    ping(40);
}

/* Each line of input is a number of calls to make, or `start` or `stop`. Each gets an answer. */
static void obey(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (strcmp(line, "start\n") == 0)
            hetrace_start();
        else if (strcmp(line, "stop\n") == 0)
            hetrace_stop();
        else
            ping(strtol(line, NULL, 10));
        puts("done");
    }
}

static void forked(void)
{
    hetrace_stop();
    if (fork() == 0) {
        ping(1);
        hetrace_start();
        ping(2);
        exit(0);
    }
    wait(NULL);
    ping(4);
}

static void *ping_often(void *unused)
{
    ping(number_argument(2));
    return unused;
}

static void threads(void)
{
    pthread_t each[4];

    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&each[i], NULL, ping_often, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(each[i], NULL);
}

static void children(void)
{
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            ping(2);
            exit(0);
        }
        wait(NULL);
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    usleep(200000);
    ping(3);
    puts("last");
    return NULL;
}

static void main_ends_first(void)
{
    pthread_t other;

    CHECK(pthread_create(&other, NULL, outlive_main, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

static void *release_and_go_on(void *buffer)
{
    OK(clReleaseMemObject(buffer));
    return ping_often(NULL);
}

/* One buffer lives throughout. Many come and go, and one is released by another thread. */
static void long_run(void)
{
    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void early(void) {}", "early");
    cl_mem handed = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, 2222, NULL, NULL);
    pthread_t other;

    CHECK(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, 1111, NULL, NULL));
    hetrace_range_push("whole run");
    CHECK(pthread_create(&other, NULL, release_and_go_on, handed) == 0);
    pthread_join(other, NULL);
    for (long i = 0; i < number_argument(2) / 10; i++)
        OK(clReleaseMemObject(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, 3333, NULL, NULL)));
    ping(number_argument(2));
    launch(&cl, kernel, 3);
    if (arguments[3])
        raise(SIGKILL);
    hetrace_range_pop();
}

MAIN(SCENARIO(region), SCENARIO(obey), SCENARIO(forked), SCENARIO(threads), SCENARIO(children),
     SCENARIO(main_ends_first), SCENARIO(long_run))
