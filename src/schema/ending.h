/* The values of the fields of `hetrace:signal`. */
#ifndef HT_SCHEMA_ENDING_H
#define HT_SCHEMA_ENDING_H

enum ht_handling { HT_HANDLING_FATAL, HT_HANDLING_PROGRAM, HT_HANDLING_RECOVERED };

enum ht_page {
    HT_PAGE_UNKNOWN,
    HT_PAGE_UNMAPPED,
    HT_PAGE_NO_ACCESS,
    HT_PAGE_READ_ONLY,
    HT_PAGE_WRITABLE,
    HT_PAGE_STACK_END,
};

/* A stack of `hetrace:python_frame` events has the innermost frames, up to this many. */
#define HT_MOST_PYTHON_FRAMES 64

/* No word of `hetrace:context` lies further above the stack pointer. */
#define HT_CONTEXT_REACH (1U << 30)

#endif
