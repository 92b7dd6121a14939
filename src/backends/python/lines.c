/*
 * The Python line that an API call comes from. No hook can tell it, since operators, properties
 * and ctypes reach native code unannounced, so it is read from the thread's frames. That needs no
 * GIL: they stand still while their thread is in native code.
 */
#include "backends/python/calls.h"

#define CODE_UNIT 2
#define REFERENCE_TAGS 3 /* low bits of a frame's code, from 3.14 */

struct place {
    const struct ht_py_function *function;
    void *code;
    const char *frame;
};

static const char *innermost_frame(void)
{
    const char *holder = ht_py.PyGILState_GetThisThreadState();

    /* In a subinterpreter, our slot of a code object is another tool's. */
    if (!holder ||
        ht_py.PyThreadState_GetInterpreter((void *)holder) != ht_py.PyInterpreterState_Main())
        return NULL;
    if (ht_py.minor == 11 || ht_py.minor == 12)
        holder = ht_py_member(holder, ht_py.layout.c_frame);
    return holder ? ht_py_member(holder, ht_py.layout.frame) : NULL;
}

/* The interpreter's own frames, between those of Python code, have no function. */
static struct place place_of(const char *frame)
{
    struct ht_py_object *code =
        (void *)((uintptr_t)ht_py_member(frame, ht_py.layout.code) & ~(uintptr_t)REFERENCE_TAGS);

    return (struct place){code && code->type == ht_py.PyCode_Type ? ht_py_known(code) : NULL, code,
                          frame};
}

static int offset_of(struct place place)
{
    int index;

    /* From 3.11 the instructions follow the fixed part of their code object. */
    if (ht_py.minor > 10)
        return (int)(ht_py_member(place.frame, ht_py.layout.instruction) - (char *)place.code -
                     ht_py.PyCode_Type->basic_size);
    memcpy(&index, place.frame + ht_py.layout.instruction, sizeof index);
    return index * CODE_UNIT;
}

/* The interpreter searches its table of lines from the start, so the latest answers are kept. */
static uint32_t line_of(struct place place)
{
    int offset = offset_of(place);
    uint32_t learned = ht_py_codes_learned;
    struct ht_py_line *known =
        &ht_py_self->lines[((unsigned)offset / CODE_UNIT + place.function->site) % HT_PY_LINES];

    if (known->function != place.function || known->code != place.code || known->offset != offset ||
        known->codes_learned != learned) {
        int line = ht_py.PyCode_Addr2Line(place.code, offset);

        *known = (struct ht_py_line){place.function, place.code, offset,
                                     line > 0 ? (uint32_t)line : place.function->line, learned};
    }
    return known->line;
}

static void record_line(struct ht_writer *writer)
{
    struct place inner = {0}, own = {0};

    /* Finalizing frees the frames of daemon threads, which may still be running native code. */
    for (const char *frame = ht_py.Py_IsFinalizing() ? NULL : innermost_frame();
         frame && !own.function; frame = ht_py_member(frame, ht_py.layout.previous)) {
        if (ht_py.Py_IsFinalizing())
            return;

        struct place place = place_of(frame);
        if (!inner.function)
            inner = place;
        if (place.function && !place.function->in_library)
            own = place;
    }
    if (!inner.function)
        return;
    if (!own.function)
        own = inner;
    if (own.function->site == inner.function->site)
        inner = own;

    uint32_t line = line_of(own), inner_line = line_of(inner);
    if (ht_py_describe(writer, own.function) && ht_py_describe(writer, inner.function))
        ht_python_emit_line(own.function->site, line, inner.function->site, inner_line);
}

void ht_py_record_line(void)
{
    /* A writer that is busy was interrupted by a signal, and so perhaps was the interpreter. */
    if (ht_py_self && ht_self->idle)
        HT_KEEPING_ERRNO(record_line(ht_self));
}
