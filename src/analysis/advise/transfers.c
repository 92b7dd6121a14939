/* Which rule a copy or fill falls under: small-, pageable-, blocking- or redundant-transfer. */
#include "analysis/advise/adviser.h"

/* Level Zero, HSA and cudaMemcpyDefault leave it to the addresses. */
static enum ht_direction infer_direction(const struct ht_act *act, const struct ht_copy *copy)
{
    enum ht_memory to = ht_place_of(act, &copy->to), from = ht_place_of(act, &copy->from);

    if (to == HT_MEMORY_SHARED || from == HT_MEMORY_SHARED ||
        (act->process->hides_memory && (!to || !from)))
        return HT_DIRECTION_UNKNOWN;
    if (to == HT_MEMORY_DEVICE)
        return from == HT_MEMORY_DEVICE ? HT_DIRECTION_ON_DEVICE : HT_DIRECTION_TO_DEVICE;
    return from == HT_MEMORY_DEVICE ? HT_DIRECTION_TO_HOST : HT_DIRECTION_UNKNOWN;
}

/* One small copy to the same place for each launch cannot be joined with any other. */
static struct ht_suspect *as_small(const struct ht_act *act, const struct ht_copy *copy)
{
    struct ht_advised_thread *thread = act->thread;

    if (!copy->bytes || copy->bytes > HT_SMALL_BYTES || !copy->to.parameter ||
        !copy->from.parameter)
        return NULL;

    struct ht_suspect *suspect = ht_suspect_at(act->adviser, HT_WASTE_SMALL, act->at);
    const struct ht_copy_side *side =
        copy->direction == HT_DIRECTION_TO_HOST ? &copy->from : &copy->to;
    uint64_t begin = side->value + side->begin;
    bool goes_on = suspect->memo == begin;
    bool in_burst = thread->small_launches == act->process->launches + 1 &&
                    thread->small_direction == copy->direction;

    thread->small_launches = act->process->launches + 1;
    thread->small_direction = copy->direction;
    suspect->memo = begin + copy->bytes;
    suspect->subject = "copies";
    return in_burst || goes_on ? suspect : NULL;
}

static struct ht_suspect *as_pageable(const struct ht_act *act, const struct ht_copy *copy)
{
    const struct ht_copy_side *host =
        copy->direction == HT_DIRECTION_TO_DEVICE ? &copy->from : &copy->to;

    if (!act->traits->roles->stages || copy->blocking || ht_place_of(act, host))
        return NULL;
    return ht_suspect_at(act->adviser, HT_WASTE_PAGEABLE, act->at);
}

/* CUDA's plain fills block only where the host can see the memory. */
static bool is_blocking_fill(const struct ht_act *act, const struct ht_copy *copy)
{
    return act->traits->roles->stages && !act->traits->is_async && copy->to.parameter &&
           copy->direction == HT_DIRECTION_ON_DEVICE &&
           ht_place_of(act, &copy->to) > HT_MEMORY_DEVICE;
}

static struct ht_suspect *as_blocking(const struct ht_act *act, const struct ht_copy *copy)
{
    bool fills = !copy->from.parameter && copy->direction == HT_DIRECTION_ON_DEVICE;

    if (!copy->blocking && !(fills && is_blocking_fill(act, copy)))
        return NULL;

    struct ht_suspect *suspect = ht_suspect_at(act->adviser, HT_WASTE_BLOCKING, act->at);
    bool follows_launch = suspect->memo != act->process->launches;

    suspect->memo = act->process->launches;
    suspect->subject = fills ? "fills" : "copies";
    return follows_launch ? suspect : NULL;
}

static struct ht_suspect *suspect_of(const struct ht_act *act, struct ht_copy *copy)
{
    bool has_two_sides = copy->to.parameter && copy->from.parameter;
    struct ht_suspect *suspect = NULL;

    if (!copy->direction && has_two_sides)
        copy->direction = infer_direction(act, copy);

    bool crosses = has_two_sides && (copy->direction == HT_DIRECTION_TO_DEVICE ||
                                     copy->direction == HT_DIRECTION_TO_HOST);
    if (crosses)
        suspect = ht_mirrors_copied(act, copy);
    else if (copy->direction == HT_DIRECTION_ON_DEVICE)
        act->process->changes++;
    else /* a map, or a copy that may go anywhere */
        act->process->mirrors.count = 0;
    suspect = suspect ? suspect : as_small(act, copy);
    suspect = suspect || !crosses ? suspect : as_pageable(act, copy);
    return suspect ? suspect : as_blocking(act, copy);
}

void ht_transfers_returned(const struct ht_act *act)
{
    const struct ht_step *step = act->step;
    struct ht_advised_thread *thread = act->thread;
    struct ht_copy copy;

    if (act->traits->deeds & HT_DEED_WAITS) {
        if (thread->awaited && !thread->awaits_large)
            ht_claim_call(act, thread->awaited);
        thread->awaited = NULL;
        thread->awaits_large = false;
    }
    thread->repeat = NULL;
    if (act->is_deferred)
        return;
    if (!ht_copy_of(act->traits->roles, &step->call->entry, step->record, &copy)) {
        act->process->changes += !!(act->traits->deeds & (HT_DEED_LAUNCHES | HT_DEED_TRANSFERS));
        if (ht_act_communicates(act))
            act->process->mirrors.count = 0;
        return;
    }

    struct ht_suspect *suspect = suspect_of(act, &copy);
    if (suspect) {
        suspect->count++;
        suspect->bytes += copy.bytes;
        ht_claim_call(act, suspect);
        ht_claim_work(act, suspect);
    }

    /* A wait for nothing but small copies is part of their cost. */
    if (copy.blocking) {
        thread->awaited = NULL;
        thread->awaits_large = false;
    } else if (!copy.bytes || copy.bytes > HT_SMALL_BYTES) {
        thread->awaits_large = true;
    } else if (suspect && suspect->waste == HT_WASTE_SMALL) {
        thread->awaited = suspect;
    }
}
