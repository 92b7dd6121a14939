/*
 * A priority queue whose nodes are members of the caller's own structs, so it allocates nothing,
 * and any node can be taken out. Each operation takes logarithmic time, averaged over a run.
 */
#ifndef HT_UTIL_HEAP_H
#define HT_UTIL_HEAP_H

#include "schema/base.h"

struct ht_heap_node {
    uint64_t key;
    struct ht_heap_node *child, *next;
    struct ht_heap_node *previous; /* of a first child, its parent */
};

/* Zero is an empty heap. */
struct ht_heap {
    struct ht_heap_node *least;
    size_t count;
};

void ht_heap_add(struct ht_heap *heap, struct ht_heap_node *node, uint64_t key);
void ht_heap_remove(struct ht_heap *heap, struct ht_heap_node *node);

/* The struct whose `member` is the node with the least key. NULL if the heap is empty. */
#define HT_HEAP_LEAST(heap, type, member)                                                          \
    ((heap).least ? (type *)((char *)(heap).least - offsetof(type, member)) : NULL)

#endif
