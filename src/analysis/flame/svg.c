/*
 * Drawing a flame graph, with callers above. Each frame is an <svg> of its own, which cuts its name
 * to fit at any width, so the picture is whole in a viewer that runs no script.
 */
#include "analysis/flame/flame.h"
#include "session/text.h"
#include "util/markup.h"
#include "util/table.h"

#include <inttypes.h>

#define TOP 62
#define ROW 18
#define NARROWEST 0.0001 /* of the whole */

static const char style[] =
    "<style>\n"
    ".hetrace-flame{font:12px system-ui,sans-serif;fill:#1b1b1b;background:#fff}\n"
    ".hetrace-flame .title{font-size:15px;font-weight:600}\n"
    ".hetrace-flame .frame{cursor:pointer}\n"
    ".hetrace-flame .frame rect{stroke:#fff;stroke-width:1}\n"
    ".hetrace-flame .frame:hover rect{stroke:#000}\n"
    ".hetrace-flame .outer{opacity:.55}\n"
    ".hetrace-flame .narrow text,.hetrace-flame .hidden{display:none}\n"
    ".hetrace-flame .found rect{fill:#f06ee0}\n"
    ".hetrace-flame input{font:inherit;box-sizing:border-box;width:96%}\n"
    "</style>\n";

/* Frames are in depth-first order, so a match inside the previous one is not counted again. */
static const char script[] =
    "<script><![CDATA[\n"
    "(root => {\n"
    "  const status = root.querySelector('.status'), input = root.querySelector('input');\n"
    "  const frames = [...root.querySelectorAll('.frame')].map(element => ({\n"
    "    element, x: +element.dataset.x, w: +element.dataset.w, y: +element.getAttribute('y'),\n"
    "    name: element.querySelector('text').textContent}));\n"
    "  let resting = status.textContent;\n"
    "  const hint = resting;\n"
    "  function zoom(to) {\n"
    "    for (const {element, x, w, y} of frames) {\n"
    "      const hidden = x >= to.x + to.w || to.x >= x + w, outer = to.y > y;\n"
    "      element.classList.toggle('hidden', hidden);\n"
    "      element.classList.toggle('outer', outer);\n"
    "      element.classList.toggle('narrow', 0.015 > w / to.w);\n"
    "      element.setAttribute('x', (outer ? 0 : 100 * (x - to.x) / to.w) + '%');\n"
    "      element.setAttribute('width', (outer ? 100 : 100 * w / to.w) + '%');\n"
    "    }\n"
    "  }\n"
    "  function search() {\n"
    "    const wanted = input.value.toLowerCase();\n"
    "    let sum = 0, end = 0;\n"
    "    for (const {element, x, w, name} of frames) {\n"
    "      const found = wanted != '' && w > 0 && name.toLowerCase().includes(wanted) &&\n"
    "        element != frames[0].element;\n"
    "      element.classList.toggle('found', found);\n"
    "      if (found && x >= end) [sum, end] = [sum + w, x + w];\n"
    "    }\n"
    "    resting = wanted ? `Found: ${(100 * sum / frames[0].w).toFixed(1)}%` : hint;\n"
    "    status.textContent = resting;\n"
    "  }\n"
    "  for (const frame of frames) {\n"
    "    frame.element.onclick = () => zoom(frame);\n"
    "    frame.element.onmouseenter = () =>\n"
    "      status.textContent = frame.element.querySelector('title').textContent;\n"
    "    frame.element.onmouseleave = () => status.textContent = resting;\n"
    "  }\n"
    "  input.oninput = search;\n"
    "  addEventListener('keydown', event => {\n"
    "    if (event.key != 'Escape' || !frames.length) return;\n"
    "    input.value = '';\n"
    "    search();\n"
    "    zoom(frames[0]);\n"
    "  });\n"
    "})(document.currentScript.parentNode);\n"
    "]]></script>\n";

/* Hue and saturation. */
static const int colours[][2] = {
    [HT_FLAME_NOTE] = {210, 8},   [HT_FLAME_NATIVE] = {24, 90}, [HT_FLAME_PYTHON] = {200, 75},
    [HT_FLAME_RANGE] = {265, 65}, [HT_FLAME_CALL] = {50, 85},   [HT_FLAME_WORK] = {125, 50},
};

static bool is_drawn(const struct ht_flame *flame, const struct ht_flame_node *node)
{
    return node->total && (double)node->total >= NARROWEST * (double)ht_flame_total(flame);
}

static void write_amount(const struct ht_flame *flame, uint64_t amount, struct ht_out *out)
{
    if (flame->options.weight == HT_FLAME_DEVICE)
        ht_out_format(out, "%s of device time", ht_duration(amount).text);
    else
        ht_out_format(out, "%s sample%s", ht_count(amount).text, amount == 1 ? "" : "s");
}

static void draw(const struct ht_flame *flame, uint32_t index, uint64_t x, struct ht_out *out)
{
    const struct ht_flame_node *nodes = flame->nodes.items, *node = &nodes[index];
    double scale = 100.0 / (double)ht_flame_total(flame), width = (double)node->total * scale;
    int shade = (int)(ht_hash(HT_HASH_SEED, node->name, strlen(node->name)) >> 32 & 0xFF);

    ht_out_format(out,
                  "<svg class=\"frame%s\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" "
                  "data-x=\"%" PRIu64 "\" data-w=\"%" PRIu64 "\"><title>",
                  width < 1.5 ? " narrow" : "", (double)x * scale, TOP + node->depth * ROW, width,
                  ROW, x, node->total);
    ht_out_markup(out, node->name);
    ht_out_text(out, ": ");
    write_amount(flame, node->total, out);
    ht_out_format(out,
                  ", %.1f%%</title><rect width=\"100%%\" height=\"%d\" fill=\"hsl(%d,%d%%,%d%%)\"/>"
                  "<text x=\"4\" y=\"13\">",
                  width, ROW, colours[node->kind][0] + shade % 16 - 8, colours[node->kind][1],
                  72 + shade / 26);
    ht_out_markup(out, node->name);
    ht_out_text(out, "</text></svg>\n");
    for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling) {
        if (is_drawn(flame, &nodes[child]))
            draw(flame, child, x, out);
        x += nodes[child].total;
    }
}

void ht_flame_write_svg(const struct ht_flame *flame, const char *title, struct ht_out *out)
{
    uint32_t depth = 0;

    HT_EACH (node, flame->nodes)
        depth = is_drawn(flame, node) ? HT_MAX(depth, node->depth) : depth;
    ht_out_format(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"hetrace-flame\" "
                  "width=\"100%%\" height=\"%u\">\n%s<text class=\"title\" x=\"8\" y=\"24\">",
                  TOP + (depth + 2) * ROW, style);
    ht_out_markup(out, title);
    ht_out_text(out, ": ");
    write_amount(flame, ht_flame_total(flame), out);
    ht_out_text(out, "</text>\n<text class=\"status\" x=\"8\" y=\"50\">"
                     "Click a frame to zoom in. Escape goes back.</text>\n"
                     "<foreignObject x=\"78%\" y=\"6\" width=\"22%\" height=\"28\">"
                     "<input xmlns=\"http://www.w3.org/1999/xhtml\" type=\"search\" "
                     "placeholder=\"Search\" aria-label=\"Search\"/></foreignObject>\n");
    if (ht_flame_total(flame))
        draw(flame, 0, 0, out);
    ht_out_text(out, script);
    ht_out_text(out, "</svg>\n");
}
