/*
 * The rows of a tally, and the store that holds them. A program may give each of millions of ranges
 * a name of its own, so a row is stored as little more than its name, and is unpacked when read.
 */
#ifndef HT_ANALYSIS_TALLY_ROWS_H
#define HT_ANALYSIS_TALLY_ROWS_H

#include "reader/trace.h"

enum ht_section {
    HT_SECTION_HOST,
    HT_SECTION_DEVICE,
    HT_SECTION_MEMORY,
    HT_SECTION_SENT, /* messages between ranks. JSON and CSV list these rows in `memory` */
    HT_SECTION_RUNNING,
    HT_SECTION_WAITING,
    HT_SECTIONS
};

extern const char *const ht_section_names[HT_SECTIONS];
extern const char *const ht_section_titles[HT_SECTIONS];

static inline bool ht_section_counts_bytes(enum ht_section section)
{
    return section == HT_SECTION_MEMORY || section == HT_SECTION_SENT;
}

struct ht_totals {
    uint64_t calls;
    uint64_t returned; /* the calls that have a time */
    uint64_t failed;
    uint64_t total, self, min, max;
    uint64_t bytes;
    uint64_t sent; /* to other ranks. Unlike `bytes`, a sum of these has each byte once */
};

/* What a section that counts bytes shows of a row. */
static inline uint64_t ht_section_bytes(enum ht_section section, const struct ht_totals *totals)
{
    return section == HT_SECTION_SENT ? totals->sent : totals->bytes;
}

/* The section that counts the bytes of a call with that exit. */
static inline enum ht_section ht_section_for_bytes(const struct ht_event_class *exit)
{
    return exit->is_message ? HT_SECTION_SENT : HT_SECTION_MEMORY;
}

void ht_totals_add(struct ht_totals *sum, const struct ht_totals *more);

/* What is left has no least or most time. */
void ht_totals_subtract(struct ht_totals *sum, const struct ht_totals *part);

/* The part of the run that a row is for. All zero unless the tally is by something. */
struct ht_group {
    const struct ht_host *host; /* NULL for a rank */
    uint32_t process;           /* tells a reused pid apart */
    int32_t pid;
    int64_t value;               /* the rank, pid, tid, device or line; -1 where there is none */
    const char *range;           /* in place of a value */
    const char *file, *function; /* of a line; the second may be NULL */
};

struct ht_row {
    enum ht_section section;
    struct ht_group group;
    const char *api, *name;
    /* Where a Python function begins: "" and 0 for a built-in one. NULL in every other row. */
    const char *file;
    uint32_t line;
    struct ht_totals totals; /* in nanoseconds */
};

/* Zero is an empty store. Rows are numbered from 0, in the order first added. */
struct ht_rows {
    struct ht_map texts; /* all but the rows' names */
    struct ht_map kinds; /* what rows have in common: each is a row with no name and no totals */
    struct ht_map keys;  /* of each row: the number of its kind, and its name */
    HT_VECTOR(struct ht_brief_totals) briefs;
    HT_VECTOR(struct ht_totals) totals; /* of the rows that a brief cannot describe */
    HT_VECTOR(char) key;
};

static inline uint32_t ht_rows_count(const struct ht_rows *rows)
{
    return (uint32_t)rows->briefs.count;
}

/* Adds the totals to those of the row that is otherwise the same, and returns that row's number. */
uint32_t ht_rows_add(struct ht_rows *rows, const struct ht_row *row);

/* Call it once all is added. Counts the ranges whose first piece, with their count, was dropped. */
void ht_rows_count_late_ends(struct ht_rows *rows);

/* The number of the row that is the same but for its totals, or HT_NO_ROW. */
#define HT_NO_ROW UINT32_MAX
uint32_t ht_rows_find(struct ht_rows *rows, const struct ht_row *row);

/* A whole row, whose texts last as the store does; and parts of one, which are quicker to get. */
struct ht_row ht_rows_get(const struct ht_rows *rows, uint32_t number);
struct ht_totals ht_rows_totals(const struct ht_rows *rows, uint32_t number);
uint32_t ht_rows_kind_of(const struct ht_rows *rows, uint32_t number);

static inline const struct ht_row *ht_rows_kind(const struct ht_rows *rows, uint32_t kind)
{
    return (const struct ht_row *)rows->kinds.keys.items[kind].bytes;
}

/* Orders two rows by API, name, file and line. */
int ht_rows_compare_names(const struct ht_row *a, const struct ht_row *b);

/* Takes every row out of its group. Returns false, having done nothing, if two could then merge. */
bool ht_rows_ungroup(struct ht_rows *rows);

/* Leaves the store empty. */
void ht_rows_free(struct ht_rows *rows);

#endif
