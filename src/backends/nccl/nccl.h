/* What the notes of NCCL and RCCL call. It follows either one's generated header. */
#ifndef HT_BACKENDS_NCCL_NCCL_H
#define HT_BACKENDS_NCCL_NCCL_H

#include "backends/nccl/comms.h"

/* NCCL_SPLIT_NOCOLOR */
#define HT_NCCL_NO_COLOR (-1)

#define HT_NCCL_EMITTER(unit) ht_##unit##_emit_late_comm
#define HT_NCCL_EMITTER_OF(unit) HT_NCCL_EMITTER(unit)
#define HT_NCCL_EMIT_LATE_COMM HT_NCCL_EMITTER_OF(HT_UNIT)

/* A struct that grows with each release begins with the size that the program was built for. */
#define ht_nccl_size_of(pointer) HT_MAX((uint32_t)ht_peek_int32(pointer), sizeof(size_t))

static inline uint64_t ht_nccl_bytes(size_t count, ncclDataType_t type)
{
    switch (type) {
    case ncclFloat16:
    case ncclBfloat16:
        return 2 * count;
    case ncclInt32:
    case ncclUint32:
    case ncclFloat32:
        return 4 * count;
    case ncclInt64:
    case ncclUint64:
    case ncclFloat64:
        return 8 * count;
    default:
        return count;
    }
}

#endif
