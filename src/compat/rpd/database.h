/* An RPD database, which other processes may be writing too. For one thread. */
#ifndef HT_COMPAT_RPD_DATABASE_H
#define HT_COMPAT_RPD_DATABASE_H

#include "util/memory.h"

#include <sqlite3.h>

/* On a job's host N, pids and tids are N times the one higher, and devices N times the other. */
#define HT_RPD_PID_STRIDE 10000000
#define HT_RPD_GPU_STRIDE 1000

/* A marker is a call of this name, with its text as the arguments. */
#define HT_RPD_MARKER "UserMarker"

/* The tag of a row of metadata that counts the events that a run lost. */
#define HT_RPD_LOST "hetrace_lost_events"

/* The same for a device's UUID. Its gpuId follows in the tag. */
#define HT_RPD_UUID "hetrace_gpu_uuid_"

/* Our categories of calls. RPD's own are empty. */
#define HT_RPD_FAILED "failed"
#define HT_RPD_UNFINISHED "unfinished"

enum ht_rpd_table {
    HT_RPD_STRING,
    HT_RPD_USTRING,
    HT_RPD_API,
    HT_RPD_OP,
    HT_RPD_API_OPS,
    HT_RPD_KERNELAPI,
    HT_RPD_COPYAPI,
    HT_RPD_MONITOR,
    HT_RPD_METADATA,
    HT_RPD_TABLES,
};

struct ht_rpd_layout {
    const char *name, *columns;
};

extern const struct ht_rpd_layout ht_rpd_layouts[HT_RPD_TABLES];
extern const char ht_rpd_schema[];

/* Text, if `text` is not NULL. */
struct ht_rpd_value {
    int64_t number;
    const char *text;
};

struct ht_rpd_batch {
    sqlite3_stmt *one, *many;
    size_t width;
    HT_VECTOR(struct ht_rpd_value) values; /* with copies of their texts */
};

struct ht_rpd {
    const char *path;
    sqlite3 *sql;
    bool failed;   /* it has been reported, and nothing more is written */
    bool had_runs; /* when it was opened */
    struct ht_rpd_batch batches[HT_RPD_TABLES];
};

/* Whether the file starts as SQLite's do. Not for one that this process has open. */
bool ht_rpd_is_sqlite(const char *path);

/* Both report why not. `path` must last, and ht_rpd_close must follow either way. */
bool ht_rpd_open_to_read(struct ht_rpd *rpd, const char *path);
bool ht_rpd_open_to_append(struct ht_rpd *rpd, const char *path);

/* Drops what has not been committed. */
void ht_rpd_close(struct ht_rpd *rpd);

/* Reports a result of SQLite's that is an error, and returns false for it and ever after. */
bool ht_rpd_check(struct ht_rpd *rpd, int result);

/* The number that a query gives, or `otherwise` if it gives none. */
int64_t ht_rpd_number(struct ht_rpd *rpd, const char *query, int64_t otherwise);

/* Takes 2^32 ids that no other writer has, and returns the one before the first. */
int64_t ht_rpd_take_session(struct ht_rpd *rpd);

/* `values` are in the order of the table's layout. The file is locked until the next commit. */
void ht_rpd_insert(struct ht_rpd *rpd, enum ht_rpd_table table, const struct ht_rpd_value *values);

#define HT_RPD_INSERT(rpd, table, ...)                                                             \
    ht_rpd_insert(rpd, table, (const struct ht_rpd_value[]){__VA_ARGS__})
#define HT_RPD_NUMBER(value) ((struct ht_rpd_value){(int64_t)(value), NULL})
#define HT_RPD_TEXT(value) ((struct ht_rpd_value){0, value})

/* All rows since the last commit go in, or none. */
bool ht_rpd_commit(struct ht_rpd *rpd);

#endif
