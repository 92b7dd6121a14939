/* silent NANOSECONDS...: a call after each silence, which a clock of its own lets pass at once. */
#include "opencl.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long skipped_ns;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    CHECK(syscall(SYS_clock_gettime, clock, time) == 0);
    time->tv_sec += (time->tv_nsec + skipped_ns) / 1000000000;
    time->tv_nsec = (time->tv_nsec + skipped_ns) % 1000000000;
    return 0;
}

static long now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* It prints the time before and after each call. */
int main(int argc, char **argv)
{
    arguments = argv;
    for (int i = 1; i < argc; i++) {
        skipped_ns += number_argument(i);

        long before = now_ns();
        ping(1);
        printf("%ld %ld\n", before, now_ns());
    }
    return 0;
}
