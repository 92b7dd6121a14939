/* A flame graph: a tree of frames, each as wide as the samples or the device time under it. */
#ifndef HT_ANALYSIS_FLAME_H
#define HT_ANALYSIS_FLAME_H

#include "reader/trace.h"
#include "util/out.h"

enum ht_flame_weight { HT_FLAME_SAMPLES, HT_FLAME_DEVICE };
enum ht_flame_state { HT_FLAME_ALL, HT_FLAME_RUNNING, HT_FLAME_WAITING };
enum ht_flame_by { HT_FLAME_MERGED, HT_FLAME_BY_RANK, HT_FLAME_BY_PROCESS, HT_FLAME_BY_THREAD };

enum ht_flame_kind {
    HT_FLAME_NOTE, /* also the root, and a rank, process or thread */
    HT_FLAME_NATIVE,
    HT_FLAME_PYTHON,
    HT_FLAME_RANGE,
    HT_FLAME_CALL,
    HT_FLAME_WORK,
};

/* Zero asks for all the samples of the whole run, by function. */
struct ht_flame_options {
    enum ht_flame_weight weight;
    enum ht_flame_state state;
    enum ht_flame_by by;
    bool lines;              /* a frame for each source line */
    uint64_t from_ns, to_ns; /* a `to_ns` of 0 is the end */
};

/* Node 0 is the root, so 0 also stands for no child or sibling. Parents come before children. */
struct ht_flame_node {
    const char *name;
    enum ht_flame_kind kind;
    uint32_t parent, depth;
    uint64_t self; /* samples or nanoseconds */

    /* Set once the tree is whole. Siblings are in the order of their names. */
    uint64_t total;
    uint32_t first_child, next_sibling;
};

/* It owns all that it points to. */
struct ht_flame {
    struct ht_flame_options options;
    HT_VECTOR(struct ht_flame_node) nodes;
    struct ht_map keys, names;
};

/* Reads the whole trace, after which the caller may use ht_trace_conclude. */
void ht_flame_build(struct ht_flame *flame, struct ht_trace *trace,
                    const struct ht_flame_options *options);
void ht_flame_free(struct ht_flame *flame);

static inline uint64_t ht_flame_total(const struct ht_flame *flame)
{
    return flame->nodes.items[0].total;
}

/* A line for each stack: its frames with `;` between them, a space, and its weight. */
void ht_flame_write_folded(const struct ht_flame *flame, struct ht_out *out);

/* One <svg> element with its style and script: a file as it is, and fit to go inside HTML. */
void ht_flame_write_svg(const struct ht_flame *flame, const char *title, struct ht_out *out);

#endif
