/* Flame graphs, with as many of their narrow frames as there is room for. */
#include "analysis/flame/flame.h"
#include "analysis/report/page.h"
#include "reader/samples.h"

#define GRAPH_BYTES 400000
#define MOST_FRAMES 1500
#define DEEPEST 128
#define FRAME_NAME 160

/* Frames with no total are not drawn. Returns how many are left, and counts the others. */
static size_t prune(struct ht_flame *flame, uint64_t least, uint64_t *left_out)
{
    size_t kept = 0;

    for (size_t i = 1; i < flame->nodes.count; i++) {
        struct ht_flame_node *node = &flame->nodes.items[i];

        if (node->total && (node->total < least || node->depth > DEEPEST)) {
            node->total = 0;
            ++*left_out;
        }
        kept += node->total > 0;
    }
    return kept;
}

static void cut_names(struct ht_page *page, struct ht_flame *flame)
{
    HT_EACH (node, flame->nodes) {
        if (node->total) {
            char *name = ht_page_cut(page, node->name, FRAME_NAME);

            node->name = ht_map_intern(&flame->names, name, strlen(name));
            free(name);
        }
    }
}

static void draw(struct ht_page *page, struct ht_flame *flame, const char *title)
{
    uint64_t least = ht_flame_total(flame) / 10000 + 1, left_out = 0;
    struct ht_out svg;

    while (prune(flame, least, &left_out) > MOST_FRAMES)
        least += HT_MIN(least, UINT64_MAX - least);
    cut_names(page, flame);
    for (;;) {
        ht_out_open(&svg, HT_OUT_MEMORY);
        ht_flame_write_svg(flame, title, &svg);
        ht_out_flush(&svg);
        if (svg.text_size <= GRAPH_BYTES)
            break;
        free(svg.text);
        least += HT_MIN(least, UINT64_MAX - least);
        prune(flame, least, &left_out);
    }
    ht_out_text(&page->graphs, svg.text);
    free(svg.text);

    ht_page_begin(page, NULL, '{');
    ht_page_text(page, "title", title, HT_PAGE_NAME);
    ht_page_number(page, "total", ht_flame_total(flame));
    ht_page_number(page, "least", least);
    ht_page_number(page, "deepest", DEEPEST);
    ht_page_number(page, "left_out", left_out);
    ht_page_end(page, '}');
}

static void add(struct ht_page *page, const char *title, struct ht_flame_options options)
{
    struct ht_flame flame;

    ht_page_reread(page);
    ht_flame_build(&flame, page->trace, &options);
    if (ht_flame_total(&flame))
        draw(page, &flame, title);
    ht_flame_free(&flame);
}

void ht_page_add_flames(struct ht_page *page, bool has_device_work)
{
    ht_page_begin(page, "flames", '[');
    if (ht_trace_has_samples(page->trace)) {
        add(page, "Running", (struct ht_flame_options){.state = HT_FLAME_RUNNING});
        add(page, "Waiting", (struct ht_flame_options){.state = HT_FLAME_WAITING});
    }
    if (has_device_work)
        add(page, "Device work", (struct ht_flame_options){.weight = HT_FLAME_DEVICE});
    ht_page_end(page, ']');
}
