/* Finding a CPython in a process, and where that version keeps what. No header of its is used. */
#ifndef HT_INSPECT_CPYTHON_H
#define HT_INSPECT_CPYTHON_H

#include "inspect/context.h"

/* Offsets into the interpreter's structs. */
struct ht_cpython_layout {
    uint64_t interpreters;
    uint64_t next_interpreter, threads;
    uint64_t next_thread, current, thread_id; /* `current` is in the C frame in 3.11 and 3.12 */
    uint64_t previous, code, instruction, owner;
    uint64_t file, name, lines, first_line, bytecode;

    /* Up to 3.12, each call of the evaluator links a struct on the C stack into a list. */
    uint64_t c_frame, previous_c_frame;
};

struct ht_cpython {
    const struct ht_image *image;
    int minor;
    char *problem; /* why its frames cannot be read, or NULL */
    uint64_t runtime, code_type;
    struct ht_cpython_layout at;
    struct ht_dict codes; /* pycode.c's */
};

/* NULL if the process has none so far. */
struct ht_cpython *ht_cpython_find(struct ht_subject *subject);
void ht_cpython_free(struct ht_cpython *python);

/*
 * Appends a thread's Python frames, innermost first. `state` starts as 0, and is kept from one call
 * to the next. Returns false if they changed too fast to be read.
 */
bool ht_cpython_frames(struct ht_subject *subject, pid_t tid, uint64_t *state, ht_frames *frames);

/*
 * Names a frame, from its code object and its instruction. The routine is left NULL for a frame
 * of the interpreter's own. Returns false if those are not what they should be.
 */
bool ht_cpython_describe(struct ht_subject *subject, uint64_t code, uint64_t instruction,
                         struct ht_frame *frame);

#endif
