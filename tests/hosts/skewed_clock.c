/*
 * A host's own clock, for /etc/ld.so.preload. /etc/skew holds how many nanoseconds it is ahead, how
 * many parts in a million it gains, and the CLOCK_MONOTONIC from which it does.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL

static long long ahead, gain, since;

static void learn(void)
{
    char text[128] = "", *rest = text;
    int fd = open("/etc/skew", O_RDONLY | O_CLOEXEC);

    if (read(fd, text, sizeof text - 1) > 0) {
        ahead = strtoll(rest, &rest, 10);
        gain = strtoll(rest, &rest, 10);
        since = strtoll(rest, &rest, 10);
    }
    close(fd);
}

/* It asks the kernel, since a tracer may call it from inside its own dlsym. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    struct timespec boot;
    long result = syscall(SYS_clock_gettime, clock, time);

    if (result < 0 || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC))
        return (int)result;
    if (!since)
        learn();
    boot = *time;
    if (clock == CLOCK_REALTIME)
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &boot);

    long long ns = time->tv_sec * SECOND + time->tv_nsec + (clock == CLOCK_REALTIME ? ahead : 0) +
                   (boot.tv_sec * SECOND + boot.tv_nsec - since) * gain / 1000000;
    *time = (struct timespec){ns / SECOND, ns % SECOND};
    return 0;
}
