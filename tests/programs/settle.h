/* Waiting for a runtime's own threads, which do some of their work after a wait has returned. */
#ifndef TESTS_SETTLE_H
#define TESTS_SETTLE_H

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A thread that has work to do, and no core, counts too. So does the caller. */
static inline int threads_awake(void)
{
    glob_t threads = {0};
    int awake = 0;

    glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "r");
        char text[128];

        if (!file)
            continue;
        awake += fgets(text, sizeof text, file) && (strstr(text, ") R ") || strstr(text, ") D "));
        fclose(file);
    }
    globfree(&threads);
    return awake;
}

/* One look could miss work that is being handed from one thread to another. */
static inline void settle(void)
{
    for (int calm = 0; calm < 5; usleep(2000))
        calm = threads_awake() > 1 ? 0 : calm + 1;
}

#endif
