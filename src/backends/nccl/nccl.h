/* What the notes of NCCL and RCCL call. It follows either one's generated header. */
#ifndef HT_BACKENDS_NCCL_NCCL_H
#define HT_BACKENDS_NCCL_NCCL_H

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
