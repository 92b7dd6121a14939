/* Each example runs as `PROGRAM NAME`, which wastes time, or `PROGRAM NAME cured`, which does not.
 */
#ifndef WASTE_H
#define WASTE_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct example {
    const char *name;          /* of the rule that finds it */
    double (*run)(bool cured); /* returns a result, which is the same either way */
};

static inline double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Stands for work that takes a known time, and leaves the cores to the rest of the example. */
static inline void work_for(long microseconds)
{
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

/* `examples` ends with an empty one. Returns the exit status. */
static inline int run_example(const struct example *examples, char **argv, bool prints)
{
    for (const struct example *each = examples; argv[1] && each->name; each++) {
        if (strcmp(each->name, argv[1]) != 0 || (argv[2] && strcmp(argv[2], "cured") != 0))
            continue;

        double begin = seconds(), result = each->run(argv[2]);
        if (prints)
            printf("result %.0f in %.6f s\n", result, seconds() - begin);
        return 0;
    }
    fprintf(stderr, "usage: %s NAME [cured], where NAME is one of:\n", argv[0]);
    for (; examples->name; examples++)
        fprintf(stderr, "  %s\n", examples->name);
    return 2;
}

#endif
