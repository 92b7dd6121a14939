/* Prints the nanoseconds that one fault takes, when the program's handler recovers from it. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#define FAULTS 50000

static sigjmp_buf recovery;
static volatile int *volatile nowhere;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
    static volatile int faults;
    static double start;

    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_NODEFER}, NULL);
    start = now_ns();
    sigsetjmp(recovery, 0);
    if (faults++ < FAULTS)
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    printf("%.1f\n", (now_ns() - start) / FAULTS);
    return 0;
}
