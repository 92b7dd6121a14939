/* The course of every scenario that starts late: of four launches, the middle two are traced. */
#ifndef TESTS_LATE_H
#define TESTS_LATE_H

#include <hetrace/hetrace.h>

#define BETWEEN(start, stop, launch)                                                               \
    for (int turn = 0; turn < 4; turn++) {                                                         \
        if (turn == 1)                                                                             \
            (void)(start);                                                                         \
        if (turn == 3)                                                                             \
            (void)(stop);                                                                          \
        launch;                                                                                    \
    }

#define LATE(launch) BETWEEN(hetrace_start(), hetrace_stop(), launch)

#endif
