/* The tables of persistent requests and communicators, and memory for long lists of requests. */
#include "backends/mpi/state.h"

#include "session/text.h"

struct ht_table ht_mpi_plans, ht_mpi_ids, ht_mpi_sessions;
_Atomic bool ht_mpi_announced;
static struct ht_table offspring;

struct block {
    size_t size;
    _Alignas(16) char memory[];
};

uint64_t ht_mpi_mix(uint64_t id, uint64_t value)
{
    uint64_t words[] = {id, value};

    return ht_hash(HT_HASH_SEED, words, sizeof words) | UINT64_C(1) << 63;
}

uint64_t ht_mpi_next_id(uint64_t source)
{
    if (!source)
        return 0;

    /* MPI lets only one thread at a time make communicators from one source. */
    uint64_t count = ht_table_get(&offspring, source) + 1;
    return ht_table_put(&offspring, source, count) ? ht_mpi_mix(source, count) : 0;
}

void ht_mpi_forget(uintptr_t comm)
{
    uint64_t id = comm ? ht_table_get(&ht_mpi_ids, comm) : 0;

    if (id > HT_MPI_SELF_ID) {
        ht_table_put(&offspring, id, 0);
        ht_table_put(&ht_mpi_ids, comm, 0);
        ht_table_put(&ht_mpi_sessions, comm, 0);
    }
}

uintptr_t ht_mpi_session_of(uintptr_t handle)
{
    uintptr_t session = handle ? ht_table_get(&ht_mpi_sessions, handle) : 0;

    return session && ht_table_get(&ht_mpi_sessions, session) == session ? session : 0;
}

/* Each writer keeps the blocks of its last call, so that a loop of polls makes no system call. */
static struct block *swap_kept(enum ht_mpi_loan loan, struct block *block)
{
    struct ht_writer *writer = ht_self;
    struct block *kept = block;

    if (writer->owned) {
        kept = writer->kept_blocks[loan];
        writer->kept_blocks[loan] = block;
    }
    return kept;
}

void *ht_mpi_borrow(enum ht_mpi_loan loan, size_t size)
{
    struct block *block = swap_kept(loan, NULL);

    size += sizeof *block;
    if (block && block->size >= size)
        return block->memory;
    if (block)
        ht_unmap(block, block->size);
    block = ht_map_memory(2 * size);
    if (!block)
        return NULL;
    block->size = 2 * size;
    return block->memory;
}

void ht_mpi_give_back(enum ht_mpi_loan loan, void *memory)
{
    if (!memory)
        return;

    struct block *block = (struct block *)((char *)memory - offsetof(struct block, memory));
    block = swap_kept(loan, block);
    if (block)
        ht_unmap(block, block->size);
}

bool ht_mpi_poll_is_hidden(const struct ht_call *call, const char *name)
{
    return !call->recorded && *ht_process.tracing & 1 &&
           ht_filters_select(ht_process.config.only, ht_process.config.skip, name);
}

static void forked(void)
{
    ht_mpi_plans = ht_mpi_ids = ht_mpi_sessions = offspring = (struct ht_table){0};
    ht_mpi_announced = false;
}

const struct ht_backend ht_mpi_backend = {.forked = forked};
