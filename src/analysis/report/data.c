/* Writing the page's JSON, in which nothing can end the script element that holds it. */
#include "analysis/report/page.h"
#include "util/escape.h"

#define TEXTS_BYTES 30000

static void write_key(struct ht_page *page, const char *key)
{
    ht_out_repeat(&page->data, ',', page->after_value);
    if (key)
        ht_out_format(&page->data, "\"%s\":", key);
    page->after_value = true;
}

/* Mail may break a very long line, so each object has its own. */
void ht_page_begin(struct ht_page *page, const char *key, char bracket)
{
    write_key(page, key);
    ht_out_repeat(&page->data, '\n', bracket == '{');
    ht_out_char(&page->data, bracket);
    page->after_value = false;
}

void ht_page_end(struct ht_page *page, char bracket)
{
    ht_out_char(&page->data, bracket);
    page->after_value = true;
}

void ht_page_number(struct ht_page *page, const char *key, uint64_t number)
{
    write_key(page, key);
    ht_out_unsigned(&page->data, number);
}

static const char *character_start(const char *at)
{
    for (int i = 0; i < 3 && ((uint8_t)*at & 0xC0) == 0x80; i++)
        at--;
    return at;
}

/* Generated names often differ only at their ends. */
char *ht_page_cut(struct ht_page *page, const char *text, size_t most)
{
    size_t length = strlen(text);

    if (length <= most)
        return ht_copy_text(text, length);
    page->texts_cut++;
    return ht_format("%.*s\u2026%s", (int)(character_start(text + most * 3 / 4 - 6) - text), text,
                     character_start(text + length - most / 4));
}

/* Replaces a text with what a writer makes of it. */
static char *rewrite(char *text, void (*write)(struct ht_out *, const char *, size_t))
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    write(&out, text, strlen(text));
    ht_out_flush(&out);
    free(text);
    return out.text;
}

/* Stray bytes and control characters read as they do in a terminal. */
void ht_page_text(struct ht_page *page, const char *key, const char *text, size_t most)
{
    char *json = rewrite(rewrite(ht_page_cut(page, text, most), ht_out_visible), ht_out_json);

    write_key(page, key);
    for (const char *at = json; *at; at++) {
        if (*at == '<')
            ht_out_text(&page->data, "\\u003c");
        else
            ht_out_char(&page->data, *at);
    }
    free(json);
}

void ht_page_texts(struct ht_page *page, const char *key, struct ht_map *texts, size_t most)
{
    size_t end = ht_page_size(&page->data) + TEXTS_BYTES, shown = 0;

    ht_page_begin(page, key, '{');
    ht_page_begin(page, "list", '[');
    for (; shown < HT_MIN(texts->keys.count, most) && ht_page_size(&page->data) < end; shown++)
        ht_page_text(page, NULL, texts->keys.items[shown].bytes, HT_PAGE_SENTENCE);
    ht_page_end(page, ']');
    ht_page_number(page, "more", texts->keys.count - shown);
    ht_page_end(page, '}');
    ht_map_free(texts);
}

void ht_page_series(struct ht_page *page, const char *key, struct ht_series *series, uint64_t whole)
{
    ht_series_reach(series, page->duration_ns);

    uint64_t width = UINT64_C(1) << series->shift;
    ht_page_begin(page, key, '[');
    for (size_t i = 0; i <= (page->duration_ns - 1) >> series->shift; i++) {
        double full = (double)whole * (double)HT_MIN(width, page->duration_ns - i * width);
        double share = 1000 * (double)series->bins[i] / full;

        /* What is there at all must not look like nothing. */
        ht_page_number(page, NULL, HT_MAX((uint64_t)(share + 0.5), (uint64_t)(share > 0)));
    }
    ht_page_end(page, ']');
}
