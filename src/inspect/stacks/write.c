/* The tree of stacks, for people and as JSON. */
#include "inspect/stacks/stacks.h"
#include "reader/samples.h"
#include "util/escape.h"

#include <inttypes.h>

static void write_set(const char *what, const ht_ranks *set, struct ht_out *out)
{
    if (!set->count)
        return;
    ht_out_format(out, "%s%s ", what, ht_ranks_count(set) == 1 ? "" : "s");
    ht_out_ranks(out, set);
    ht_out_text(out, ", ");
}

static void write_count(struct ht_out *out, uint64_t count, const char *one, const char *many)
{
    ht_out_format(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void write_frame(const struct ht_stacks_node *node, struct ht_out *out)
{
    const char *file = ht_source_name(node->file);

    ht_out_visible(out, node->function, strlen(node->function));
    if (file[0]) {
        ht_out_text(out, " (");
        ht_out_visible(out, file, strlen(file));
        ht_out_format(out, ":%d)", node->line);
    }
    if (node->running + node->waiting == node->threads && !(node->running && node->waiting))
        ht_out_text(out, node->running ? "  [running]" : "  [waiting]");
    else if (node->running + node->waiting)
        ht_out_format(out, "  [%" PRIu64 " running, %" PRIu64 " waiting]", node->running,
                      node->waiting);
    ht_out_char(out, '\n');
}

/* Frames go straight down, and are indented only where threads part. */
static void write_branch(const struct ht_stacks_node *node, size_t indent, struct ht_out *out)
{
    uint64_t threads = node->threads;

    ht_out_repeat(out, ' ', indent);
    ht_out_text(out, "+ ");
    write_set("rank", &node->ranks, out);
    write_set("pid", &node->pids, out);
    write_count(out, threads, "thread\n", "threads\n");
    for (;; node = node->children.items[0]) {
        ht_out_repeat(out, ' ', indent + 2);
        write_frame(node, out);
        if (!node->children.count || node->children.items[0]->threads != threads)
            break;
    }
    HT_EACH (child, node->children)
        write_branch(*child, indent + 2, out);
}

void ht_stacks_write_text(const struct ht_stacks *stacks, struct ht_out *out)
{
    write_count(out, stacks->hosts, "host, ", "hosts, ");
    write_count(out, stacks->processes, "process, ", "processes, ");
    write_count(out, stacks->root.threads, "thread", "threads");
    ht_out_text(out, stacks->complete ? "\n" : " (incomplete)\n");
    HT_EACH (program, stacks->root.children) {
        ht_out_char(out, '\n');
        write_branch(*program, 0, out);
    }
}

static void write_node(const struct ht_stacks_node *node, bool is_program, struct ht_out *out)
{
    ht_out_text(out, is_program ? "{\"executable\":" : "{\"function\":");
    ht_out_json(out, node->function, strlen(node->function));
    if (!is_program) {
        ht_out_format(out, ",\"python\":%s,\"file\":", node->is_python ? "true" : "false");
        if (node->file[0])
            ht_out_json(out, node->file, strlen(node->file));
        ht_out_format(out, node->file[0] ? ",\"line\":%d" : "null,\"line\":null", node->line);
    }
    ht_out_text(out, ",\"ranks\":");
    ht_out_ranks_json(out, &node->ranks);
    ht_out_text(out, ",\"pids\":");
    ht_out_ranks_json(out, &node->pids);
    ht_out_format(out,
                  ",\"threads\":%" PRIu64 ",\"running\":%" PRIu64 ",\"waiting\":%" PRIu64
                  ",\"children\":[",
                  node->threads, node->running, node->waiting);
    HT_EACH (child, node->children) {
        ht_out_repeat(out, ',', child != node->children.items);
        write_node(*child, false, out);
    }
    ht_out_text(out, "]}");
}

void ht_stacks_write_json(const struct ht_stacks *stacks, struct ht_out *out)
{
    ht_out_format(out,
                  "{\"schema\":1,\"hosts\":%" PRIu64 ",\"processes\":%" PRIu64
                  ",\"threads\":%" PRIu64 ",\"complete\":%s,\"programs\":[",
                  stacks->hosts, stacks->processes, stacks->root.threads,
                  stacks->complete ? "true" : "false");
    HT_EACH (program, stacks->root.children) {
        ht_out_repeat(out, ',', program != stacks->root.children.items);
        write_node(*program, true, out);
    }
    ht_out_text(out, "]}\n");
}
