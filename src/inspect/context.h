/* A thread at one moment, as a sample, /proc or a signal handler gives it, and its frames. */
#ifndef HT_INSPECT_CONTEXT_H
#define HT_INSPECT_CONTEXT_H

#include "inspect/registers.h"
#include "inspect/subject.h"

#include <string.h>

/* No stack is followed further, from its innermost frame. */
#define HT_MAX_FRAMES 2048

/* SP and PC must be known, unless none is. */
struct ht_context {
    struct ht_registers registers;
    /* A copy of the stack from SP up, which may be empty. The rest is read from the process. */
    const uint8_t *stack;
    size_t stack_size;
};

struct ht_frame {
    struct ht_routine *routine;
    /* A Python line; or an address in the routine's file, within the instruction or the call. */
    uint64_t position;
    /* Where a native frame ends on the stack; for Python, a place in the frame that runs it. */
    uint64_t address;
};

typedef HT_VECTOR(struct ht_frame) ht_frames;

static inline bool ht_context_read(const struct ht_context *context,
                                   const struct ht_subject *subject, uint64_t address,
                                   uint64_t *word)
{
    uint64_t offset = address - context->registers.value[HT_REGISTER_SP];

    if (offset >= context->stack_size || context->stack_size - offset < sizeof *word)
        return ht_subject_peek(subject, address, word, sizeof *word);
    memcpy(word, context->stack + offset, sizeof *word);
    return true;
}

#endif
