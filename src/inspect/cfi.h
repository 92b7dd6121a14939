/* One step up a native stack, by the call frame information that libdw reads. */
#ifndef HT_INSPECT_CFI_H
#define HT_INSPECT_CFI_H

#include "inspect/context.h"

struct ht_saved_register {
    uint32_t number;
    int32_t offset; /* from the frame's end, if it has no expression */
    uint32_t first, count;
};

/* How to leave the frame at one address. It is made once, and lasts as its image does. */
struct ht_rule {
    struct ht_routine *routine;
    bool usable; /* the file has information for the address */
    bool is_outermost, is_signal_return;
    uint8_t return_register;
    uint32_t end_count; /* the first operations give the frame's end, which is the caller's SP */
    uint32_t saved_count;
    const struct ht_saved_register *saved;
    Dwarf_Op operations[];
};

const struct ht_rule *ht_rule_at(struct ht_images *images, struct ht_image *image,
                                 uint64_t address);

/* Turns a frame's registers into its caller's. On failure they are left as they were. */
bool ht_rule_apply(const struct ht_rule *rule, const struct ht_context *context,
                   const struct ht_subject *subject, struct ht_registers *registers);

#endif
