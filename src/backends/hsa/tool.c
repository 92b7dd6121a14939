/* Being loaded as a tool: checking the runtime's tables, and putting our entries in them. */
#include "backends/hsa/entry/entry.h"
#include "backends/hsa/work.h"
#include "capture/modules.h"
#include "generated/core.h"

#include <stdio.h>

/* Places in the tables, the same in every version that we accept but for ENGINE_ENTRIES. */
enum { CORE = 0, AMD = 1, EVENTS = 4 };
enum { QUEUE_CREATE = 7, QUEUE_DESTROY = 9, SIGNAL_DESTROY = 38 };
enum { PROFILE_QUEUE = 2, PROFILE_COPIES, DISPATCH_TIME, COPY_TIME };
enum { INTERCEPT_CREATE = 35, INTERCEPT_REGISTER, BATCH_CREATE = 84 };

/* ROCm 5.6 put two entries in the middle of AMD's table, and kept its version. */
#define ENGINE_ENTRIES 2

struct ht_hsa_entries ht_hsa_next;

static _Atomic bool live;

bool ht_hsa_times_device(void)
{
    return live;
}

static bool reaches(const struct ht_hsa_table *table, uint32_t newest_major, size_t entry)
{
    return table && table->version.major >= 1 && table->version.major <= newest_major &&
           table->version.size >= sizeof *table + (entry + 1) * sizeof(void *);
}

void ht_hsa_untimed(bool ok, const char *work)
{
    if (ok && live)
        ht_warn("%s are not timed", work);
}

static void find_queue_makers(void *pointer)
{
    struct ht_hsa_entries *entries = pointer;
    const void *runtime = ht_module_at((uintptr_t)ht_hsa_real.hsa_system_get_info, NULL);

    entries->tool_makes_queues = ht_module_at((uintptr_t)entries->queue_create, NULL) != runtime;
    entries->tool_makes_batches = ht_module_at((uintptr_t)entries->batch_create, NULL) != runtime;
}

static bool read_entries(const struct ht_hsa_table *root)
{
    size_t shift = ht_hsa_real.hsa_amd_memory_async_copy_on_engine ? ENGINE_ENTRIES : 0;

    if (!reaches(root, 3, AMD))
        return false;

    const struct ht_hsa_table *core = root->entries[CORE], *amd = root->entries[AMD];
    if (!reaches(core, 2, SIGNAL_DESTROY) || !reaches(amd, 2, INTERCEPT_REGISTER + shift) ||
        (amd->version.major > 1 && !shift))
        return false;
    ht_hsa_next = (struct ht_hsa_entries){
        .queue_create = core->entries[QUEUE_CREATE],
        .queue_destroy = core->entries[QUEUE_DESTROY],
        .signal_destroy = core->entries[SIGNAL_DESTROY],
        .profile_queue = amd->entries[PROFILE_QUEUE],
        .profile_copies = amd->entries[PROFILE_COPIES],
        .dispatch_time = amd->entries[DISPATCH_TIME],
        .copy_time = amd->entries[COPY_TIME],
        .intercept_create = amd->entries[INTERCEPT_CREATE + shift],
        .intercept_register = amd->entries[INTERCEPT_REGISTER + shift],
    };
    if (ht_hsa_real.hsa_amd_queue_create && reaches(amd, 2, BATCH_CREATE + ENGINE_ENTRIES))
        ht_hsa_next.batch_create = amd->entries[BATCH_CREATE + ENGINE_ENTRIES];
    ht_with_modules(find_queue_makers, &ht_hsa_next);
    return true;
}

static void replace_entries(struct ht_hsa_table *core, struct ht_hsa_table *amd)
{
    core->entries[QUEUE_CREATE] = ht_hsa_queue_create;
    core->entries[QUEUE_DESTROY] = ht_hsa_queue_destroy;
    core->entries[SIGNAL_DESTROY] = ht_hsa_signal_destroy;
    amd->entries[PROFILE_QUEUE] = ht_hsa_profile_queue;
    amd->entries[PROFILE_COPIES] = ht_hsa_profile_copies;
    amd->entries[DISPATCH_TIME] = ht_hsa_dispatch_time;
    amd->entries[COPY_TIME] = ht_hsa_copy_time;
    if (ht_hsa_next.batch_create)
        amd->entries[BATCH_CREATE + ENGINE_ENTRIES] = ht_hsa_batch_create;
}

/* Returns what went wrong, or NULL. `status` is the runtime's, where it gave one. */
static const char *load(struct ht_hsa_table *root, hsa_status_t *status)
{
    if (!ht_hsa_real.hsa_system_get_info)
        return "hsa_init did not pass through hetrace";
    if (!read_entries(root))
        return "the runtime's tool interface is of a version that hetrace does not know";
    if ((*status = ht_hsa_agents_load()))
        return "the runtime did not describe its agents and clock";
    if ((*status = ht_hsa_copies_load()))
        return "the runtime refused to profile copies";
    replace_entries(root->entries[CORE], root->entries[AMD]);
    if (reaches(root, 3, EVENTS))
        ht_hsa_scratch_load(root->entries[EVENTS]);
    ht_hsa_kfd_load();
    return NULL;
}

bool hetrace_private_hsa_load(void *tables)
{
    hsa_status_t status = HSA_STATUS_SUCCESS;
    const char *problem;
    char error[32] = "";

    /* A second name for the same tool must not make our entries call themselves. */
    if (live || !ht_hsa_accept_load())
        return false;
    HT_KEEPING_ERRNO(problem = load(tables, &status));
    if (status)
        snprintf(error, sizeof error, " (error %#x)", status);
    if (problem) {
        ht_warn("%s%s, so HSA's device work is not timed", problem, error);
        ht_core_emit_device_timing("hsa", "nothing", problem);
    }
    live = !problem;
    return !problem;
}

/* The runtime puts its own entries back. */
void hetrace_private_hsa_unload(void)
{
    int saved = errno;

    if (atomic_exchange(&live, false)) {
        ht_hsa_queues_unload();
        ht_hsa_kfd_unload();
        ht_hsa_works_unload();
    }
    errno = saved;
}

static void drain(void)
{
    /* The helpers are gone if the runtime was unloaded without being shut down. */
    if (live && ht_hsa_real.hsa_system_get_info) {
        ht_hsa_queues_drain();
        ht_hsa_kfd_drain();
    }
}

static void forked(void)
{
    live = false;
    ht_hsa_queues_forked();
    ht_hsa_works_forked();
    ht_hsa_names_forked();
    ht_hsa_scratch_forked();
    ht_hsa_kfd_forked();
}

const struct ht_backend ht_hsa_backend = {.drain = drain, .forked = forked};
