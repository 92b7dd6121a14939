/* The samples of --sample, with their threads and stacks. For one thread. */
#ifndef HT_READER_SAMPLES_H
#define HT_READER_SAMPLES_H

#include "reader/fields.h"

struct ht_sampled_function {
    const char *name; /* "[libm.so.6+0x4a30]" for code with no symbol */
    const char *file; /* a Python source or a binary; "" for a note such as "[in the kernel]" */
    bool is_python;
    uint8_t build_id[32];
    uint32_t build_id_size;
};

/* A frame, and through `caller` all those outside it. */
struct ht_sampled_stack {
    size_t index; /* from 0, in its stream */
    const struct ht_sampled_stack *caller;
    const struct ht_sampled_function *function;
    uint64_t position; /* a Python line, or an address in the binary, within the call */
    size_t depth;      /* 1 for the outermost */
};

struct ht_sampled_thread {
    const struct ht_host *host;
    int32_t pid, tid, rank;
    const char *name, *executable;
    uint64_t period_ns;
    int32_t own_tid; /* in a PID namespace of its own, the id that its calls carry; else 0 */
};

struct ht_sample {
    const struct ht_sampled_thread *thread;
    const struct ht_sampled_stack *stack;
    uint64_t count;   /* of periods */
    uint64_t time_ns; /* of the last of them */
    bool waiting;
};

typedef HT_VECTOR(void *) ht_described;

/* What one stream has described. Zero is empty, and what it hands out lasts until it is freed. */
struct ht_samples {
    ht_described functions, stacks, threads; /* by their numbers */
    ht_described owned;
    size_t stack_count;
    struct ht_map texts;
};

/* Whether any host was sampled. */
bool ht_trace_has_samples(const struct ht_trace *trace);

/* Only a sampler's packets need be given to ht_samples_take. */
static inline bool ht_cursor_is_at_sampler(const struct ht_cursor *cursor)
{
    return !cursor->packet->process;
}

/* Takes any event of the stream, in order. Returns true if it is a sample. */
bool ht_samples_take(struct ht_samples *samples, const struct ht_cursor *cursor,
                     const struct ht_record *record, struct ht_sample *sample);

void ht_samples_free(struct ht_samples *samples);

/* A source file's name without its folders, but for the one that tells which __init__.py it is. */
const char *ht_source_name(const char *path);

#endif
