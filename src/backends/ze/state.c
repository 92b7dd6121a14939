/* The back end's lock and memory, and its part in the life of the process. */
#include "backends/ze/state.h"

struct ht_ze_state ht_ze;

static bool has_helpers(void)
{
    void *const *helpers = (void *const *)&ht_ze_real;

    for (size_t i = 0; i < sizeof ht_ze_real / sizeof *helpers; i++) {
        if (!helpers[i])
            return false;
    }
    return true;
}

bool ht_ze_enter(void)
{
    return ht_process.config.device && has_helpers() && ht_lock(&ht_ze.lock);
}

void ht_ze_leave(void)
{
    ht_unlock(&ht_ze.lock);
}

void *ht_ze_new(struct ht_ze_spares *spares, size_t size)
{
    void *record = spares->first;

    if (!record)
        return ht_keep(size);
    memcpy(&spares->first, record, sizeof spares->first);
    return memset(record, 0, size);
}

void ht_ze_free(struct ht_ze_spares *spares, void *record)
{
    if (record) {
        memcpy(record, &spares->first, sizeof spares->first);
        spares->first = record;
    }
}

static void drain(void)
{
    if (ht_ze_enter()) {
        ht_ze_poll(SIZE_MAX);
        ht_ze_leave();
    }
}

static void forked(void)
{
    ht_ze = (struct ht_ze_state){0};
}

const struct ht_backend ht_ze_backend = {.drain = drain, .forked = forked};
