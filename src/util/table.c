/* Fitting a table to the terminal. */
#include "util/table.h"

#include "util/escape.h"
#include "util/terminal.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <wchar.h>

#define GAP 2U
#define MAX_COLUMNS 16
#define ROOMY_NAME 36U /* columns are dropped before names are cut shorter than this */
#define MOST_BYTES_A_COLUMN 16U
#define LEAST_NAME 12U
#define WIDEST_NAME 120U /* with no terminal to fit; JSON and CSV have whole names */

void ht_table_add(struct ht_text_table *table, const char *text)
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    ht_out_visible(&out, text, strlen(text));
    ht_out_flush(&out);
    HT_PUSH(table->cells, out.text);
}

static size_t character_width(uint32_t character)
{
    static locale_t unicode;

    if (character < 0x80)
        return 1;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    locale_t before = uselocale(unicode);
    int width = wcwidth((wchar_t)character);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

/* The width of as much of the text as fits in `room`, and in `size` how many bytes that is. */
static size_t measure(const char *text, size_t room, size_t *size)
{
    size_t length = strlen(text), width = 0;

    for (*size = 0; *size < length;) {
        uint32_t character = '?';
        size_t bytes = ht_utf8_decode(text + *size, length - *size, &character);

        /* Characters with no width count a little, so that a name of them alone is still cut. */
        size_t wider = HT_MAX(width + character_width(character), *size / MOST_BYTES_A_COLUMN);
        if (wider > room)
            break;
        width = wider;
        *size += HT_MAX(bytes, 1U);
    }
    return width;
}

static size_t width_of(const char *text)
{
    size_t size;

    return measure(text, SIZE_MAX, &size);
}

size_t ht_table_room(int fd)
{
    const char *columns = getenv("COLUMNS");
    long given = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize window;

    if (given > 0)
        return (size_t)given;
    return ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : SIZE_MAX;
}

static void fit(const struct ht_text_table *table, size_t *widths, size_t room)
{
    for (;;) {
        size_t others = 0, victim = 0;

        for (size_t c = 1; c < table->column_count; c++) {
            others += widths[c] ? widths[c] + GAP : 0;
            if (widths[c] && table->columns[c].expendable > table->columns[victim].expendable)
                victim = c;
        }
        if (others + HT_MIN(widths[0], ROOMY_NAME) <= room || !victim) {
            size_t left = room == SIZE_MAX ? WIDEST_NAME : room - HT_MIN(others, room);

            widths[0] = HT_MIN(widths[0], HT_MAX(left, LEAST_NAME));
            return;
        }
        widths[victim] = 0;
    }
}

static void print_row(const struct ht_text_table *table, const char *const *cells,
                      const size_t *widths, struct ht_out *out)
{
    size_t owed = 0; /* spaces that are written only if something follows them */

    for (size_t c = 0; c < table->column_count; c++) {
        if (!widths[c])
            continue;

        size_t size, dots = width_of(cells[c]) > widths[c] ? 3 : 0;
        size_t slack = widths[c] - dots - measure(cells[c], widths[c] - dots, &size);
        owed += table->columns[c].left ? 0 : slack;
        if (size) {
            ht_out_repeat(out, ' ', owed);
            ht_out_bytes(out, cells[c], size);
            ht_out_repeat(out, '.', dots);
            owed = 0;
        }
        owed += GAP + (table->columns[c].left ? slack : 0);
    }
}

void ht_table_print(struct ht_text_table *table, struct ht_out *out)
{
    size_t widths[MAX_COLUMNS] = {0};
    const char *titles[MAX_COLUMNS];

    for (size_t c = 0; c < table->column_count; c++) {
        titles[c] = table->columns[c].title;
        for (size_t i = c; i < table->cells.count; i += table->column_count) {
            size_t width = width_of(table->cells.items[i]);

            widths[c] = HT_MAX(widths[c], width);
        }
        if (widths[c] || c == 0)
            widths[c] = HT_MAX(widths[c], strlen(titles[c]));
    }
    fit(table, widths, ht_table_room(out->fd));
    ht_out_style(out, HT_BOLD);
    print_row(table, titles, widths, out);
    ht_out_style(out, HT_PLAIN);
    ht_out_char(out, '\n');
    for (size_t i = 0; i < table->cells.count; i += table->column_count) {
        print_row(table, (const char *const *)table->cells.items + i, widths, out);
        ht_out_char(out, '\n');
    }
    HT_EACH (cell, table->cells)
        free(*cell);
    free(table->cells.items);
}

struct ht_amount ht_count(uint64_t count)
{
    struct ht_amount amount = {""};
    char digits[24];
    int length = sprintf(digits, "%" PRIu64, count);

    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            amount.text[to++] = ',';
        amount.text[to++] = digits[from];
    }
    return amount;
}

static struct ht_amount scaled(uint64_t value, double step, const char *const *units)
{
    struct ht_amount amount;
    double number = (double)value;
    size_t unit = 0;

    for (; number >= step - 0.005 && units[unit + 1]; unit++)
        number /= step;
    snprintf(amount.text, sizeof amount.text, "%.*f %s", unit ? 2 : 0, number, units[unit]);
    return amount;
}

struct ht_amount ht_duration(uint64_t ns)
{
    return scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct ht_amount ht_size(uint64_t bytes)
{
    return scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}
