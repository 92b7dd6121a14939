/* Errors and warnings: one line each on stderr. */
#ifndef HT_UTIL_REPORT_H
#define HT_UTIL_REPORT_H

#include "schema/base.h"

enum ht_exit_status {
    HT_EXIT_USAGE = 2, /* also an unreadable trace */
    HT_EXIT_CANNOT_START = 125,
    HT_EXIT_CANNOT_EXECUTE = 126,
    HT_EXIT_NOT_FOUND = 127,
};

/* Prints "hetrace: ..." with control characters made visible. Any thread may call it. */
void ht_report(const char *format, ...) HT_PRINTF(1, 2);

/*
 * While this is set, it sees each message first, and one that it refuses is not printed. Any thread
 * may call it, so change it only while there is one.
 */
extern bool (*ht_report_filter)(const char *text);

/* Reports and gives false, for `return HT_FAIL(...)`. Whoever meets an error reports it. */
#define HT_FAIL(...) (ht_report(__VA_ARGS__), false)

#endif
