/* Making a call on a fiber whose stack is painted first, to see how much of it the call takes. */
#ifndef TESTS_PAINTED_H
#define TESTS_PAINTED_H

#include "scenario.h"

#include <stdarg.h>
#include <stdint.h>
#include <ucontext.h>

#define PAINT 0xA5
#define PAINTED_WORDS 20

static struct painted_call {
    long (*function)(long, ...);
    long words[PAINTED_WORDS], result;
    size_t depth;
} painted;

/* The fiber's stack, of which the last call left all but `painted.depth` bytes as they were. */
static _Alignas(16) unsigned char default_stack[512 << 10];
static unsigned char *painted_stack = default_stack;
static size_t painted_size = sizeof default_stack;

static inline void run_painted(void)
{
    const long *w = painted.words;

    painted.result =
        painted.function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                         w[12], w[13], w[14], w[15], w[16], w[17], w[18], w[19]);
}

/* Calls `painted.function` with `painted.words`. */
static inline int call_painted(void)
{
    static ucontext_t caller, fiber;
    size_t dirty = painted.depth ? painted.depth : painted_size;

    memset(painted_stack + painted_size - dirty, PAINT, dirty);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = painted_stack, .ss_size = painted_size};
    fiber.uc_link = &caller;
    makecontext(&fiber, run_painted, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);

    /* All of a block is paint if its first byte is, and each byte is equal to the next. */
    size_t clean = 0;
    while (clean + 256 < painted_size && painted_stack[clean] == PAINT &&
           memcmp(painted_stack + clean, painted_stack + clean + 1, 255) == 0)
        clean += 256;
    while (painted_stack[clean] == PAINT)
        clean++;
    painted.depth = painted_size - clean;
    return (int)painted.result;
}

static inline long measure(const char *name, void *function, ...)
{
    va_list words;

    va_start(words, function);
    for (int i = 0; i < 12; i++)
        painted.words[i] = va_arg(words, long);
    va_end(words);
    painted.function = function;
    call_painted();
    printf("%s %zu\n", name, painted.depth);
    return painted.result;
}

/* Prints the function's name and the bytes of stack that it took. It takes integers alone. */
#define MEASURED(function, ...)                                                                    \
    measure(#function, (void *)function, ##__VA_ARGS__, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L,    \
            0L, 0L)

/* The same for a function that returns 0 for success. */
#define MEASURED_OK(...) CHECK((int)MEASURED(__VA_ARGS__) == 0)

#endif
