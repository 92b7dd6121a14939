/* Turning the driver's lines about pages into events. The formats are kfd_ioctl.h's. */
#ifndef HT_BACKENDS_HSA_PAGING_H
#define HT_BACKENDS_HSA_PAGING_H

#include "backends/hsa/runtime.h"

enum ht_kfd_kind {
    HT_KFD_MIGRATE_START = 5,
    HT_KFD_MIGRATE_END,
    HT_KFD_FAULT_START,
    HT_KFD_FAULT_END,
    HT_KFD_EVICTION,
    HT_KFD_RESTORE,
    HT_KFD_UNMAP,
    HT_KFD_DROPPED = 14, /* only AMD's own build of the driver counts what it drops */
};

#define HT_KFD_MASK(kind) (UINT64_C(1) << (HT_KFD_##kind - 1))
#define HT_KFD_MIGRATION_LINES                                                                     \
    (HT_KFD_MASK(MIGRATE_START) | HT_KFD_MASK(MIGRATE_END) | HT_KFD_MASK(DROPPED))
#define HT_KFD_OTHER_LINES                                                                         \
    (HT_KFD_MASK(FAULT_START) | HT_KFD_MASK(FAULT_END) | HT_KFD_MASK(EVICTION) |                   \
     HT_KFD_MASK(RESTORE) | HT_KFD_MASK(UNMAP) | HT_KFD_MASK(DROPPED))

/* What a kind of line does not have is 0. `from` and `to` are the driver's ids; 0 is the host. */
struct ht_kfd_line {
    uint64_t kind, ns, page, pages, from, to, trigger, error, dropped;
    char letter;
};

/* The state of one subscription's lines, for one thread at a time. Zero, but for `device`. */
struct ht_hsa_paging {
    uint32_t device;
    struct ht_kfd_line started[32]; /* with no end yet; a free place has a `kind` of 0 */
};

void ht_hsa_paging_take(struct ht_hsa_paging *paging, char *text);

#endif
