/* The wrapper that all Fortran entry points share. */
#include "capture/fortran.h"

#include "capture/frame.h"

/* Fortran passes only addresses and string lengths, and never more than this many. */
#define WORDS(word)                                                                                \
    word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7), word(8), word(9),      \
        word(10), word(11), word(12), word(13), word(14), word(15)
#define DECLARE(n) uintptr_t a##n
#define PASS(n) a##n

/* A copy, not a pointer to the stack, which may be that of a fiber that is gone. */
static __thread struct waiting {
    const struct ht_function *function;
    uint32_t ticket;
} waiting __attribute__((tls_model("initial-exec")));

bool ht_fortran_waiting(void)
{
    return waiting.function;
}

uint32_t ht_fortran_claim(const struct ht_function *function)
{
    if (waiting.function != function)
        return 0;
    waiting.function = NULL;
    return waiting.ticket;
}

static const struct ht_function *function_of(double route)
{
    const struct ht_route *address;

    memcpy(&address, &route, sizeof route);
    return address->function;
}

struct fortran_frame {
    struct ht_call_frame frame;
    struct waiting outer;
};

/* A call that is waiting already has come on through another tool, under its profiling name. */
#define WRAPPER(name, type)                                                                        \
    static type name(WORDS(DECLARE), double f0, double f1, double f2, double f3, double f4,        \
                     double f5, double f6, double route)                                           \
    {                                                                                              \
        struct ht_target target = ht_enter(route, __builtin_return_address(0));                    \
        type (*real)(WORDS(DECLARE)) = (type(*)(WORDS(DECLARE)))target.real;                       \
                                                                                                   \
        (void)f0, (void)f1, (void)f2, (void)f3, (void)f4, (void)f5, (void)f6;                      \
        if (!target.ticket || waiting.function == function_of(route))                              \
            return real(WORDS(PASS));                                                              \
                                                                                                   \
        struct fortran_frame frame;                                                                \
        begin(&frame, route, target.ticket);                                                       \
        type result = real(WORDS(PASS));                                                           \
        end(&frame);                                                                               \
        return result;                                                                             \
    }

/* Some bindings, such as those of attributes, do the work themselves. Those have a name only. */
static void stop_waiting(void *pointer)
{
    struct fortran_frame *frame = pointer;
    const struct ht_function *function = waiting.function;

    waiting = frame->outer;
    if (function) {
        frame->frame.call.exit_id = ht_unit_function(function->unit, "fortran")->exit.id;
        ht_units[function->unit]->fortran_entry(&frame->frame.call, function->name);
    }
}

HT_INLINE void begin(struct fortran_frame *frame, double route, uintptr_t ticket)
{
    ht_frame_open(&frame->frame, ticket, 0);
    frame->frame.call.entry_ticks = ht_now();
    frame->outer = waiting;
    ht_frame_hold(&frame->frame, stop_waiting, frame);
    waiting.ticket = (uint32_t)ticket;
    waiting.function = function_of(route);
}

static void end(struct fortran_frame *frame)
{
    const struct ht_function *function = waiting.function;

    ht_frame_stop_holding(&frame->frame);
    stop_waiting(frame);
    if (function)
        ht_units[function->unit]->fortran_exit(&frame->frame.call);
    ht_frame_close(&frame->frame);
}

WRAPPER(call_subroutine, uintptr_t)
WRAPPER(call_real_function, double)

void *ht_fortran_wrapper(const struct ht_function *function)
{
    return function->flags & HT_RETURNS_FLOAT ? (void *)call_real_function
                                              : (void *)call_subroutine;
}
