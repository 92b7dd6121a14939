/* How far everything that pairs entries with exits follows them, so that all agree. */
#ifndef HT_SCHEMA_NESTING_H
#define HT_SCHEMA_NESTING_H

/* Deeper than any real nesting. Past it are calls that were left by longjmp, over and over. */
#define HT_MAX_OPEN_CALLS 65536

#endif
