/* A pairing heap: a tree in which no node has a lesser key than its parent. */
#include "util/heap.h"

/* Makes one root the first child of the other, which it returns. */
static struct ht_heap_node *join(struct ht_heap_node *a, struct ht_heap_node *b)
{
    if (!a || !b)
        return a ? a : b;

    struct ht_heap_node *parent = b->key < a->key ? b : a, *child = parent == a ? b : a;
    child->previous = parent;
    child->next = parent->child;
    if (child->next)
        child->next->previous = child;
    parent->child = child;
    return parent;
}

/* Joining siblings in pairs, and then the pairs from last to first, is what keeps the tree flat. */
static struct ht_heap_node *join_siblings(struct ht_heap_node *rest)
{
    struct ht_heap_node *pairs = NULL, *root = NULL;

    while (rest) {
        struct ht_heap_node *first = rest, *second = rest->next;

        rest = second ? second->next : NULL;
        first = join(first, second);
        first->next = pairs;
        pairs = first;
    }
    for (; pairs; pairs = rest) {
        rest = pairs->next;
        root = join(root, pairs);
    }
    return root;
}

void ht_heap_add(struct ht_heap *heap, struct ht_heap_node *node, uint64_t key)
{
    *node = (struct ht_heap_node){.key = key};
    heap->least = join(heap->least, node);
    heap->count++;
}

void ht_heap_remove(struct ht_heap *heap, struct ht_heap_node *node)
{
    if (node == heap->least) {
        heap->least = NULL;
    } else {
        *(node->previous->child == node ? &node->previous->child : &node->previous->next) =
            node->next;
        if (node->next)
            node->next->previous = node->previous;
    }
    heap->least = join(heap->least, join_siblings(node->child));
    heap->count--;
}
