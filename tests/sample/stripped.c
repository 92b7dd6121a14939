/* Calls an API, computes and may crash, each in a function that only debug data can name. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <time.h>

static volatile long sum;

__attribute__((noinline)) static void ask(void)
{
    sum += clReleaseEvent(NULL); /* the call */
}

__attribute__((noinline)) static void crunch(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) {
        for (int i = 0; i < 100000; i++)
            sum += i;
    }
}

__attribute__((noinline)) static void fall(void)
{
    static int *volatile nowhere;

    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): the crash */
}

int main(int argc, char **argv)
{
    (void)argv;
    ask();
    if (argc > 1)
        fall();
    crunch();
    return sum == 0;
}
