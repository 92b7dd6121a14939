/* A copy, fill or map of any API, as the same few facts. */
#ifndef HT_ANALYSIS_COPIES_H
#define HT_ANALYSIS_COPIES_H

#include "analysis/roles.h"

struct ht_copy_side {
    const struct ht_parameter
        *parameter;          /* NULL if there is no such side, as a fill has no source */
    uint64_t value;          /* a handle, or an address if the parameter's kind is memory */
    uint64_t begin, end;     /* the bytes past `value` that it spans; at most UINT64_MAX */
    bool on_device, on_host; /* the call says that it is */
};

struct ht_copy {
    struct ht_copy_side to, from;
    uint64_t bytes; /* 0 if that is not known */
    enum ht_direction direction;
    bool blocking;
};

/*
 * Returns false if the call is none of these. `exit` may be NULL; with it, the size is known even
 * where only the runtime can tell it. An image's side spans nothing.
 */
bool ht_copy_of(const struct ht_roles *roles, const struct ht_record *entry,
                const struct ht_record *exit, struct ht_copy *copy);

/* The bytes of its parent that a new object stands for. Returns false if it is not such a part. */
bool ht_part_of(const struct ht_roles *roles, const struct ht_record *entry, uint64_t *offset,
                uint64_t *size);

/* Whether the work that a call submits is done when the call returns. */
bool ht_call_blocks(const struct ht_roles *roles, const struct ht_record *entry);

#endif
