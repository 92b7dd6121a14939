/* The one table printer, and the units that people read. */
#ifndef HT_UTIL_TABLE_H
#define HT_UTIL_TABLE_H

#include "util/memory.h"
#include "util/out.h"

struct ht_column {
    const char *title;
    bool left;
    /* When the table is too wide, the column with the highest goes first. 0 stays. */
    unsigned expendable;
};

/* The first column holds names, and is the one that is shortened to fit. */
struct ht_text_table {
    const struct ht_column *columns;
    size_t column_count;
    HT_VECTOR(char *) cells; /* row by row */
};

void ht_table_add(struct ht_text_table *table, const char *text);

/* Prints, and frees the cells. A column whose cells are all empty is left out. */
void ht_table_print(struct ht_text_table *table, struct ht_out *out);

/* The columns of the terminal, or SIZE_MAX if there is none to fit. */
size_t ht_table_room(int fd);

struct ht_amount {
    char text[32];
};

/* "1,204", "3.20 ms" and "1.50 MiB". Use as ht_count(n).text within one expression. */
struct ht_amount ht_count(uint64_t count);
struct ht_amount ht_duration(uint64_t ns);
struct ht_amount ht_size(uint64_t bytes);

#endif
