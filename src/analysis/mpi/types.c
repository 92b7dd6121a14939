/* The predefined datatypes, and signatures as patterns of them. */
#include "analysis/mpi/types.h"

#include "session/text.h"

#include <string.h>

#define MAX_RUNS 256

/* Sizes are those of 64-bit Linux, with Fortran's default kinds. */
static const struct ht_mpi_element elements[] = {
    {"MPI_BYTE", 1, '*'},
    {"MPI_PACKED", 1, 'p'},
    {"MPI_CHAR", 1, 'c'},
    {"MPI_SIGNED_CHAR", 1, 'c'},
    {"MPI_UNSIGNED_CHAR", 1, 'c'},
    {"MPI_INT8_T", 1, 'c'},
    {"MPI_UINT8_T", 1, 'c'},
    {"MPI_CHARACTER", 1, 'c'},
    {"MPI_INTEGER1", 1, 'c'},
    {"MPI_WCHAR", 4, 'i'},
    {"MPI_SHORT", 2, 'i'},
    {"MPI_INT", 4, 'i'},
    {"MPI_LONG", 8, 'i'},
    {"MPI_LONG_LONG_INT", 8, 'i'},
    {"MPI_LONG_LONG", 8, 'i'},
    {"MPI_INT16_T", 2, 'i'},
    {"MPI_INT32_T", 4, 'i'},
    {"MPI_INT64_T", 8, 'i'},
    {"MPI_AINT", 8, 'i'},
    {"MPI_OFFSET", 8, 'i'},
    {"MPI_COUNT", 8, 'i'},
    {"MPI_INTEGER", 4, 'i'},
    {"MPI_INTEGER2", 2, 'i'},
    {"MPI_INTEGER4", 4, 'i'},
    {"MPI_INTEGER8", 8, 'i'},
    {"MPI_INTEGER16", 16, 'i'},
    {"MPI_UNSIGNED_SHORT", 2, 'u'},
    {"MPI_UNSIGNED", 4, 'u'},
    {"MPI_UNSIGNED_LONG", 8, 'u'},
    {"MPI_UNSIGNED_LONG_LONG", 8, 'u'},
    {"MPI_UINT16_T", 2, 'u'},
    {"MPI_UINT32_T", 4, 'u'},
    {"MPI_UINT64_T", 8, 'u'},
    {"MPI_FLOAT", 4, 'f'},
    {"MPI_DOUBLE", 8, 'f'},
    {"MPI_LONG_DOUBLE", 16, 'f'},
    {"MPI_REAL", 4, 'f'},
    {"MPI_REAL4", 4, 'f'},
    {"MPI_REAL8", 8, 'f'},
    {"MPI_REAL16", 16, 'q'},
    {"MPI_DOUBLE_PRECISION", 8, 'f'},
    {"MPI_COMPLEX", 8, 'z'},
    {"MPI_DOUBLE_COMPLEX", 16, 'z'},
    {"MPI_COMPLEX8", 8, 'z'},
    {"MPI_COMPLEX16", 16, 'z'},
    {"MPI_COMPLEX32", 32, 'q'},
    {"MPI_C_COMPLEX", 8, 'z'},
    {"MPI_C_FLOAT_COMPLEX", 8, 'z'},
    {"MPI_C_DOUBLE_COMPLEX", 16, 'z'},
    {"MPI_C_LONG_DOUBLE_COMPLEX", 32, 'z'},
    {"MPI_CXX_COMPLEX", 8, 'z'},
    {"MPI_CXX_FLOAT_COMPLEX", 8, 'z'},
    {"MPI_CXX_DOUBLE_COMPLEX", 16, 'z'},
    {"MPI_CXX_LONG_DOUBLE_COMPLEX", 32, 'z'},
    {"MPI_C_BOOL", 1, 'b'},
    {"MPI_CXX_BOOL", 1, 'b'},
    {"MPI_LOGICAL", 4, 'b'},
    {"MPI_LOGICAL1", 1, 'b'},
    {"MPI_LOGICAL2", 2, 'b'},
    {"MPI_LOGICAL4", 4, 'b'},
    {"MPI_LOGICAL8", 8, 'b'},
    {"MPI_LOGICAL16", 16, 'b'},
};

static const char *const pairs[][3] = {
    {"MPI_FLOAT_INT", "MPI_FLOAT", "MPI_INT"},
    {"MPI_DOUBLE_INT", "MPI_DOUBLE", "MPI_INT"},
    {"MPI_LONG_DOUBLE_INT", "MPI_LONG_DOUBLE", "MPI_INT"},
    {"MPI_LONG_INT", "MPI_LONG", "MPI_INT"},
    {"MPI_SHORT_INT", "MPI_SHORT", "MPI_INT"},
    {"MPI_2INT", "MPI_INT", "MPI_INT"},
    {"MPI_2INTEGER", "MPI_INTEGER", "MPI_INTEGER"},
    {"MPI_2REAL", "MPI_REAL", "MPI_REAL"},
    {"MPI_2DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
};

static const struct ht_mpi_pattern *intern(struct ht_mpi_types *types, struct ht_mpi_run *runs,
                                           size_t count)
{
    size_t size = count * sizeof *runs;

    if (count == 1)
        runs->bytes = runs->element->size;

    struct ht_mpi_pattern *pattern =
        ht_dict_add(&types->patterns, runs, size, sizeof *pattern + size);
    for (; pattern->count < count; pattern->count++) {
        pattern->runs[pattern->count] = runs[pattern->count];
        pattern->bytes += runs[pattern->count].bytes;
    }
    return pattern;
}

const struct ht_mpi_pattern *ht_mpi_join(struct ht_mpi_types *types,
                                         const struct ht_mpi_block *blocks, size_t count)
{
    struct ht_mpi_run runs[MAX_RUNS];
    size_t used = 0;
    int64_t total = 0;

    for (const struct ht_mpi_block *block = blocks; block < blocks + count; block++) {
        const struct ht_mpi_pattern *pattern = block->pattern;

        if (block->bytes &&
            (!pattern || block->bytes < 0 || __builtin_add_overflow(total, block->bytes, &total)))
            return NULL;
        for (int64_t left = block->bytes, i = 0; left > 0; i++) {
            struct ht_mpi_run run = pattern->runs[(size_t)i % pattern->count];

            run.bytes = pattern->count == 1 ? left : run.bytes;
            left -= run.bytes;
            if (used && runs[used - 1].element == run.element)
                runs[used - 1].bytes += run.bytes;
            else if (used == MAX_RUNS)
                return NULL;
            else
                runs[used++] = run;
        }
    }
    return used ? intern(types, runs, used) : NULL;
}

static struct ht_mpi_block single(struct ht_mpi_types *types, const char *name)
{
    for (const struct ht_mpi_element *e = elements; e < elements + HT_COUNT(elements); e++) {
        if (strcmp(e->name, name) == 0)
            return (struct ht_mpi_block){intern(types, &(struct ht_mpi_run){e, 0}, 1), e->size};
    }
    return (struct ht_mpi_block){0};
}

struct ht_mpi_type ht_mpi_predefined(struct ht_mpi_types *types, const char *name)
{
    struct ht_mpi_type *type = ht_dict_add(&types->predefined, &name, sizeof name, sizeof *type);

    if (type->name)
        return *type;

    struct ht_mpi_block whole = single(types, name);
    *type = (struct ht_mpi_type){name, whole.pattern, .size = whole.bytes, .extent = whole.bytes,
                                 .true_extent = whole.bytes};
    for (size_t i = 0; i < HT_COUNT(pairs); i++) {
        if (strcmp(pairs[i][0], name) == 0) {
            struct ht_mpi_block two[] = {single(types, pairs[i][1]), single(types, pairs[i][2])};
            int64_t wider = HT_MAX(two[0].bytes, two[1].bytes);

            *type = (struct ht_mpi_type){name, ht_mpi_join(types, two, 2),
                                         .size = two[0].bytes + two[1].bytes, .extent = 2 * wider,
                                         .true_extent = wider + two[1].bytes};
        }
    }
    type->sized = type->pattern;
    type->null = strcmp(name, "MPI_DATATYPE_NULL") == 0;
    return *type;
}

void ht_mpi_types_free(struct ht_mpi_types *types)
{
    ht_dict_free(&types->patterns);
    ht_dict_free(&types->predefined);
}

static enum ht_mpi_likeness likeness(const struct ht_mpi_element *a, const struct ht_mpi_element *b)
{
    if (a == b || a->form == 'p' || b->form == 'p')
        return HT_MPI_ALIKE;
    if (a->form == '*' || b->form == '*' || (a->form == b->form && a->size == b->size))
        return HT_MPI_SAME_BITS;
    return HT_MPI_UNLIKE;
}

struct ht_mpi_difference ht_mpi_compare(const struct ht_mpi_type *first,
                                        const struct ht_mpi_type *second, int64_t bytes)
{
    const struct ht_mpi_pattern *patterns[] = {first->pattern, second->pattern};
    struct ht_mpi_difference worst = {0};
    struct ht_mpi_run runs[2] = {0};
    size_t taken[2] = {0};

    if (!patterns[0] || !patterns[1] || patterns[0] == patterns[1])
        return worst;

    /* Two periodic sequences that agree for the sum of their periods agree for ever. */
    for (int64_t at = 0, turns = 0; at < bytes && turns < 8 * (int64_t)MAX_RUNS; turns++) {
        for (size_t side = 0; side < 2; side++) {
            if (!runs[side].bytes)
                runs[side] = patterns[side]->runs[taken[side]++ % patterns[side]->count];
            if (patterns[side]->count == 1)
                runs[side].bytes = bytes - at;
        }

        enum ht_mpi_likeness here = likeness(runs[0].element, runs[1].element);
        int64_t common = HT_MIN(HT_MIN(runs[0].bytes, runs[1].bytes), bytes - at);
        if (here > worst.likeness)
            worst =
                (struct ht_mpi_difference){here, at, runs[0].element->name, runs[1].element->name};
        runs[0].bytes -= common;
        runs[1].bytes -= common;
        at += common;
        if (at - patterns[0]->bytes >= patterns[1]->bytes)
            break;
    }
    return worst;
}

bool ht_mpi_reduces(const char *reduction, const struct ht_mpi_type *type)
{
    if (!type->name || !type->pattern || !reduction[0])
        return true;

    const struct ht_mpi_element *element = type->pattern->runs->element;
    if (strstr(reduction, "LOC"))
        return type->size != element->size;
    if (element->form == 'f')
        return !ht_list_matches("MPI_BAND MPI_BOR MPI_BXOR MPI_LAND MPI_LOR MPI_LXOR", reduction);
    if (element->form == 'z')
        return ht_list_matches("MPI_SUM MPI_PROD", reduction);
    return element->form != 'b' || !ht_list_matches("MPI_SUM MPI_PROD", reduction);
}

int64_t ht_mpi_size_of(const struct ht_mpi_type *type, int64_t count)
{
    int64_t bytes = 0;

    if (count && (!type->sized || count < 0 || type->size < 0 ||
                  __builtin_mul_overflow(count, type->size, &bytes)))
        return -1;
    return bytes;
}
