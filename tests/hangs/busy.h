/* Ways to spend time outside any traced call. */
#ifndef TESTS_HANGS_BUSY_H
#define TESTS_HANGS_BUSY_H

#include <time.h>
#include <unistd.h>

static inline double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void compute(double duration)
{
    for (double end = seconds() + duration; seconds() < end;) {
    }
}

static inline void sleep_for_ever(void)
{
    for (;;)
        sleep(1); /* asleep */
}

#endif
