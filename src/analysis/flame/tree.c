/* The tree of a flame graph, and writing it as folded stacks. */
#include "analysis/flame/builder.h"
#include "util/escape.h"

#include <inttypes.h>

void ht_flame_open(struct ht_flame *flame)
{
    *flame = (struct ht_flame){0};
    HT_PUSH(flame->nodes, (struct ht_flame_node){.name = "all"});
}

void ht_flame_free(struct ht_flame *flame)
{
    free(flame->nodes.items);
    ht_map_free(&flame->keys);
    ht_map_free(&flame->names);
}

uint32_t ht_flame_child(struct ht_flame *flame, uint32_t parent, enum ht_flame_kind kind,
                        const char *name)
{
    name = name[0] ? ht_map_intern(&flame->names, name, strlen(name)) : "[no name]";

    uintptr_t key[] = {parent, kind, (uintptr_t)name};
    uint32_t node = (uint32_t)ht_map_add(&flame->keys, key, sizeof key) + 1;
    if (node == flame->nodes.count)
        HT_PUSH(flame->nodes,
                (struct ht_flame_node){name, kind, parent,
                                       .depth = flame->nodes.items[parent].depth + 1});
    return node;
}

uint32_t ht_flame_place(struct ht_flame *flame, uint32_t parent, enum ht_flame_kind kind,
                        const char *name, const char *file, uint64_t line)
{
    if (!file)
        return ht_flame_child(flame, parent, kind, name);

    char *label = line ? ht_format("%s (%s:%" PRIu64 ")", name, ht_source_name(file), line)
                       : ht_format("%s (%s)", name, ht_source_name(file));
    uint32_t node = ht_flame_child(flame, parent, kind, label);
    free(label);
    return node;
}

static int compare_names(const void *left, const void *right)
{
    const struct ht_flame_node *const *a = left, *const *b = right;
    int order = strverscmp((*a)->name, (*b)->name);

    return order ? order : HT_ORDER((*a)->kind, (*b)->kind);
}

void ht_flame_settle(struct ht_flame *flame)
{
    struct ht_flame_node *nodes = flame->nodes.items;
    HT_VECTOR(struct ht_flame_node *) sorted = {0};

    for (size_t i = flame->nodes.count; i-- > 1;) {
        nodes[i].total += nodes[i].self;
        nodes[nodes[i].parent].total += nodes[i].total;
        if (nodes[i].total)
            HT_PUSH(sorted, &nodes[i]);
    }
    HT_SORT(sorted, compare_names);
    for (size_t i = sorted.count; i-- > 0;) {
        struct ht_flame_node *node = sorted.items[i], *parent = &nodes[node->parent];

        node->next_sibling = parent->first_child;
        parent->first_child = (uint32_t)(node - nodes);
    }
    free(sorted.items);
}

static void write_path(const struct ht_flame_node *nodes, uint32_t node, struct ht_out *out)
{
    if (nodes[node].parent) {
        write_path(nodes, nodes[node].parent, out);
        ht_out_char(out, ';');
    }
    for (const char *name = nodes[node].name; *name;) {
        size_t plain = strcspn(name, ";");

        ht_out_visible(out, name, plain);
        ht_out_text(out, name[plain] ? "\\x3b" : "");
        name += plain + (name[plain] != '\0');
    }
}

static void write_children(const struct ht_flame_node *nodes, uint32_t parent, struct ht_out *out)
{
    for (uint32_t node = nodes[parent].first_child; node; node = nodes[node].next_sibling) {
        if (nodes[node].self) {
            write_path(nodes, node, out);
            ht_out_format(out, " %" PRIu64 "\n", nodes[node].self);
        }
        write_children(nodes, node, out);
    }
}

void ht_flame_write_folded(const struct ht_flame *flame, struct ht_out *out)
{
    write_children(flame->nodes.items, 0, out);
}
