/* What the two ways of weighing a flame graph share. */
#ifndef HT_ANALYSIS_FLAME_BUILDER_H
#define HT_ANALYSIS_FLAME_BUILDER_H

#include "analysis/flame/flame.h"
#include "reader/origins.h"
#include "reader/samples.h"

void ht_flame_open(struct ht_flame *flame);

/* The child with that name, which is made if it is new. */
uint32_t ht_flame_child(struct ht_flame *flame, uint32_t parent, enum ht_flame_kind kind,
                        const char *name);

/* The same for "name (file:line)". `file` may be NULL, and `line` 0. */
uint32_t ht_flame_place(struct ht_flame *flame, uint32_t parent, enum ht_flame_kind kind,
                        const char *name, const char *file, uint64_t line);

/* Adds up the totals, and puts siblings in order. */
void ht_flame_settle(struct ht_flame *flame);

/* The node under which a thread's stacks go. Its name may be NULL. */
uint32_t ht_flame_group(struct ht_flame *flame, const struct ht_sampled_thread *thread);

/* Remembers where sampled stacks went. Zero is empty. */
struct ht_flame_stacks {
    struct ht_dict nodes;
    struct ht_origins origins;
};

/* Puts a sampled stack, which may be NULL, under a node. Returns its innermost frame. */
uint32_t ht_flame_stack(struct ht_flame *flame, struct ht_flame_stacks *stacks, uint32_t under,
                        const struct ht_sampled_stack *stack);
void ht_flame_stacks_free(struct ht_flame_stacks *stacks);

void ht_flame_add_device_time(struct ht_flame *flame, struct ht_trace *trace);

#endif
