/* A test program is a set of scenarios, of which its first argument picks one. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            exit(99);                                                                              \
        }                                                                                          \
    } while (0)

struct scenario {
    const char *name;
    void (*run)(void);
};

static char **arguments;

static inline long number_argument(int index)
{
    return strtol(arguments[index], NULL, 10);
}

#define SCENARIO(function) ((struct scenario){#function, function})

#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct scenario scenarios[] = {__VA_ARGS__};                                         \
                                                                                                   \
        arguments = argv;                                                                          \
        for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {            \
            if (strcmp(argv[1], scenarios[i].name) == 0) {                                         \
                scenarios[i].run();                                                                \
                return 0;                                                                          \
            }                                                                                      \
        }                                                                                          \
        return 98;                                                                                 \
    }

#endif
