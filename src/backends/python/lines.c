/*
 * The Python line that an API call comes from. No hook can tell it, since operators, properties
 * and ctypes reach native code unannounced, so it is read from the thread's frames. That needs no
 * GIL: they stand still while their thread is in native code.
 */
#include "backends/python/calls.h"

struct place {
    const struct ht_py_function *function;
    void *code;
    const char *frame;
};

/* The interpreter's own frames, between those of Python code, have no function. */
static struct place place_of(const char *frame)
{
    struct ht_py_object *code = ht_py_frame_code(frame);

    return (struct place){code && code->type == ht_py.PyCode_Type ? ht_py_known(code) : NULL, code,
                          frame};
}

/* The interpreter searches its table of lines from the start, so the latest answers are kept. */
static uint32_t line_of(struct place place)
{
    int offset = ht_py_frame_offset(place.frame, place.code);
    uint32_t learned = ht_py_codes_learned;
    struct ht_py_line *known =
        &ht_py_self
             ->lines[((unsigned)offset / HT_PY_CODE_UNIT + place.function->site) % HT_PY_LINES];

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
    for (const char *frame = ht_py.Py_IsFinalizing() ? NULL : ht_py_innermost_frame();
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
