/* A plugin that is built twice, to the same instructions with another name and other lines. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <time.h>

void run(void);

static volatile long sum;

static long thread_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void WORK(void)
{
#ifdef IS_first
    sum += clReleaseEvent(NULL); /* the first's call */
#else
    sum += clReleaseEvent(NULL); /* the second's call */
#endif
    for (long start = thread_ms(); thread_ms() - start < 150;) {
        for (int i = 0; i < 100000; i++)
            sum += i;
    }
}

void run(void)
{
    WORK();
}
