/* What an MPI datatype holds, and whether two of them hold the same. */
#ifndef HT_ANALYSIS_MPI_TYPES_H
#define HT_ANALYSIS_MPI_TYPES_H

#include "util/map.h"

struct ht_mpi_element {
    const char *name;
    uint8_t size;
    char form; /* equal, with the size, for types that have the same bits */
};

struct ht_mpi_run {
    const struct ht_mpi_element *element;
    int64_t bytes;
};

/* A type's signature is a pattern of elements, over and over until its size is reached. */
struct ht_mpi_pattern {
    int64_t bytes;
    size_t count;
    struct ht_mpi_run runs[];
};

/* Zero is a type of which nothing is known. */
struct ht_mpi_type {
    const char *name;                     /* of a predefined one */
    const struct ht_mpi_pattern *pattern; /* NULL if it is not known */
    int64_t size, extent, true_lb, true_extent;
    bool sized, null, uncommitted;
};

/* Owns the patterns, one of each. Zero is empty. */
struct ht_mpi_types {
    struct ht_dict patterns, predefined;
};

/* `name` must outlast `types`. */
struct ht_mpi_type ht_mpi_predefined(struct ht_mpi_types *types, const char *name);

struct ht_mpi_block {
    const struct ht_mpi_pattern *pattern;
    int64_t bytes;
};

/* The pattern of a struct. NULL if a block's is, or if it would be very long. */
const struct ht_mpi_pattern *ht_mpi_join(struct ht_mpi_types *types,
                                         const struct ht_mpi_block *blocks, size_t count);

void ht_mpi_types_free(struct ht_mpi_types *types);

enum ht_mpi_likeness {
    HT_MPI_ALIKE,     /* or not known to differ */
    HT_MPI_SAME_BITS, /* on this machine: MPI_LONG and MPI_INT64_T, or MPI_BYTE and anything */
    HT_MPI_UNLIKE,
};

struct ht_mpi_difference {
    enum ht_mpi_likeness likeness;
    int64_t offset; /* in bytes of the message */
    const char *first, *second;
};

/* Compares the first `bytes` of two signatures. */
struct ht_mpi_difference ht_mpi_compare(const struct ht_mpi_type *first,
                                        const struct ht_mpi_type *second, int64_t bytes);

/* False for a predefined operator on a predefined type of a kind that it has no meaning for. */
bool ht_mpi_reduces(const char *reduction, const struct ht_mpi_type *type);

/* -1 if it is not known, or is absurd. */
int64_t ht_mpi_size_of(const struct ht_mpi_type *type, int64_t count);

#endif
