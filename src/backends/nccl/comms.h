/* What a process knows of its NCCL and RCCL communicators. Any thread may call. */
#ifndef HT_BACKENDS_NCCL_COMMS_H
#define HT_BACKENDS_NCCL_COMMS_H

#include "capture/unit.h"

extern const struct ht_backend ht_nccl_backend;

/* A rank of -1 and a size of 0 if the library will not tell. */
struct ht_nccl_rank {
    int32_t rank;
    uint32_t size;
};

/* Asks once for each communicator. `function` is in the library that made it. */
struct ht_nccl_rank ht_nccl_rank_in(uintptr_t comm, const void *function);
void ht_nccl_forget_comm(uintptr_t comm);

/* Has `emit` called once the library has filled in the program's variable, which may be now. */
void ht_nccl_expect_comm(const uintptr_t *variable,
                         void (*emit)(uintptr_t variable, uintptr_t comm));
void ht_nccl_report_late_comms(void);

#endif
