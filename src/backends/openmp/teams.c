/* A slot for each worker. The primary thread searches them, so workers never contend for a line. */
#include "backends/openmp/teams.h"

#include "capture/stream.h"

/* Workers past this many have their idle time counted as the barrier's. */
#define MOST_WORKERS 8192U

/* The runtime's own barriers order a worker's stores and its primary's, so all may be relaxed. */
static struct slot {
    _Alignas(64) _Atomic uint64_t region;
    _Atomic uint64_t dismissed_at;
    _Atomic bool taken;
} slots[MOST_WORKERS];

static _Atomic uint32_t slots_used;
static __thread struct slot *own_slot __attribute__((tls_model("initial-exec")));

static struct slot *take_slot(void)
{
    for (uint32_t i = 0; i < MOST_WORKERS; i++) {
        if (slots[i].taken || atomic_exchange(&slots[i].taken, true))
            continue;
        for (uint32_t used = slots_used; used <= i;)
            atomic_compare_exchange_weak(&slots_used, &used, i + 1);
        return &slots[i];
    }
    return NULL;
}

void ht_ompt_join_team(uint64_t region)
{
    if (own_slot || (own_slot = take_slot())) {
        atomic_store_explicit(&own_slot->dismissed_at, 0, memory_order_relaxed);
        atomic_store_explicit(&own_slot->region, region, memory_order_relaxed);
    }
}

void ht_ompt_dismiss_team(uint64_t region)
{
    uint64_t now = ht_now();

    for (uint32_t i = 0, used = slots_used; i < used; i++) {
        if (atomic_load_explicit(&slots[i].region, memory_order_relaxed) == region)
            atomic_store_explicit(&slots[i].dismissed_at, now, memory_order_relaxed);
    }
}

uint64_t ht_ompt_dismissed_at(void)
{
    return own_slot ? atomic_load_explicit(&own_slot->dismissed_at, memory_order_relaxed) : 0;
}

void ht_ompt_release_slot(void)
{
    if (own_slot)
        own_slot->taken = false;
    own_slot = NULL;
}
