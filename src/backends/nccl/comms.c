/* A communicator's own rank and size, and the handles that come after their call has returned. */
#include "backends/nccl/comms.h"

#include "capture/modules.h"
#include "capture/peek.h"
#include "capture/table.h"

#define MOST_EXPECTED 256

/* By communicator: its size in the upper half, and this rank in the lower. */
static struct ht_table ranks;

/* A slot is claimed by `emit`, and is ready once it has `variable`. */
static struct expected {
    void (*_Atomic emit)(uintptr_t variable, uintptr_t comm);
    const uintptr_t *_Atomic variable;
} expected[MOST_EXPECTED];
static _Atomic unsigned expected_count;

/* The library that is being called, since a process may have NCCL, RCCL and second copies. */
struct queries {
    const void *function;
    int (*async_error)(uintptr_t, int32_t *);
    int (*user_rank)(uintptr_t, int32_t *);
    int (*count)(uintptr_t, int32_t *);
};

static void find_queries(void *pointer)
{
    struct queries *queries = pointer;
    const struct link_map *called = ht_module_at((uintptr_t)queries->function, NULL);
    const struct link_map *library = ht_find_from(called, "ncclCommUserRank").module;

    if (library) {
        queries->async_error = ht_elf_symbol(library, "ncclCommGetAsyncError");
        queries->user_rank = ht_elf_symbol(library, "ncclCommUserRank");
        queries->count = ht_elf_symbol(library, "ncclCommCount");
    }
}

/*
 * The rank is refused, with a line in NCCL's log, while an operation is in progress (init.cc,
 * ncclCommEnsureReady). So we ask before the program's call, which needs the same readiness, and
 * only if the state, which can always be had, is success.
 */
static uintptr_t ask(uintptr_t comm, const void *function)
{
    struct queries queries = {.function = function};
    int32_t state = -1, rank = -1, size = 0;

    ht_with_modules(find_queries, &queries);
    if (!queries.async_error || !queries.user_rank || !queries.count ||
        queries.async_error(comm, &state) || state || queries.user_rank(comm, &rank) ||
        queries.count(comm, &size) || rank < 0 || rank >= size)
        return 0;
    return (uintptr_t)size << 32 | (uint32_t)rank;
}

struct ht_nccl_rank ht_nccl_rank_in(uintptr_t comm, const void *function)
{
    uintptr_t known = comm ? ht_table_get(&ranks, comm) : 0;

    /* A wild handle is for the program's own call to fault on. */
    if (!known && comm && ht_readable((const void *)comm, 1) && (known = ask(comm, function)))
        ht_table_put(&ranks, comm, known);
    return (struct ht_nccl_rank){known ? (int32_t)known : -1, (uint32_t)(known >> 32)};
}

void ht_nccl_forget_comm(uintptr_t comm)
{
    if (comm)
        ht_table_put(&ranks, comm, 0);
}

void ht_nccl_expect_comm(const uintptr_t *variable,
                         void (*emit)(uintptr_t variable, uintptr_t comm))
{
    for (size_t i = 0; i < MOST_EXPECTED; i++) {
        __typeof__(emit) none = NULL;

        if (atomic_compare_exchange_strong(&expected[i].emit, &none, emit)) {
            expected[i].variable = variable;
            expected_count++;
            break;
        }
    }

    /* It may have come since the call's exit was written. */
    ht_nccl_report_late_comms();
}

void ht_nccl_report_late_comms(void)
{
    for (size_t i = 0; expected_count && i < MOST_EXPECTED; i++) {
        const uintptr_t *variable = expected[i].variable;
        uintptr_t comm = variable ? HT_PEEKED(variable) : 0;

        if (comm && atomic_compare_exchange_strong(&expected[i].variable, &variable, NULL)) {
            atomic_exchange(&expected[i].emit, NULL)((uintptr_t)variable, comm);
            expected_count--;
        }
    }
}

static void forked(void)
{
    ranks = (struct ht_table){0};
    memset(expected, 0, sizeof expected);
    expected_count = 0;
}

const struct ht_backend ht_nccl_backend = {.forked = forked};
