/* The kinds of record, their operations, and which of them each event of the core belongs to. */
#ifndef HT_BUFFER_KINDS_H
#define HT_BUFFER_KINDS_H

#include "capture/tap.h"
#include "reader/fields.h"

#include <hetrace/buffer.h>

#define HT_KINDS (HETRACE_KIND_PAGE_UNMAP + 1)
#define HT_DIRECTIONS (HETRACE_DIRECTION_DEVICE_TO_DEVICE + 1)

enum ht_memory_operation { HT_MEMORY_ALLOCATE, HT_MEMORY_FREE, HT_MEMORY_RECLAIM };
enum ht_effect { HT_EFFECT_NONE, HT_EFFECT_ALLOCATES, HT_EFFECT_RETAINS, HT_EFFECT_RELEASES };

/* An exit has that of its entry, with its own class. Any field may be NULL. */
struct ht_meaning {
    const struct ht_event_class *class;
    hetrace_kind_t kind;           /* 0 if it gives no record of its own */
    hetrace_operation_t operation; /* UINT32_MAX if each event says */
    bool describes_device;
    const struct ht_field *result;

    /* Of a call that changes memory. */
    enum ht_effect effect;
    const struct ht_field *address; /* what the effect is on: of the exit, if it allocates */
    bool is_range;                  /* `address` is an address, and no handle */

    /* Where an allocation lies: at the device in `owner`, where its hook says, where that of the
     * call within it does, or at `agent`. */
    const struct ht_field *owner;
    bool hook_tells_owner, inherits_owner;
    hetrace_agent_t agent;

    /* Of a call that copies. */
    const struct ht_field *to, *from;

    /* Of device work. */
    const struct ht_field *grid, *block, *cluster, *queue, *shared_bytes, *private_bytes,
        *registers, *graph, *node, *peers, *pages, *trigger;
};

/* Call once, before the rest. Until then no kind has operations. */
void ht_kinds_learn(const struct ht_unit *const *units);

/* Never NULL. */
const struct ht_meaning *ht_meaning_of_event(uint16_t id);
const struct ht_meaning *ht_meaning_of_function(const struct ht_function *function);

bool ht_kind_exists(hetrace_kind_t kind);
size_t ht_kind_operations(hetrace_kind_t kind);

/* The operation of that name, which need not end in a NUL; or UINT32_MAX. */
hetrace_operation_t ht_kind_operation(hetrace_kind_t kind, const char *name, size_t length);

#endif
