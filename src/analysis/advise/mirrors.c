/*
 * redundant-transfer. Calls show that a copy has the same two ends as an earlier one. That it has
 * the same data too is known only from the tracer's comparisons; see capture/repeats.c.
 */
#include "analysis/advise/adviser.h"

#define MAX_MIRRORS 64

/* A place whose first repeats were not compared stops taking time from the other rules. */
#define MOST_UNCOMPARED 8

static bool overlap(uint64_t a, uint64_t a_end, uint64_t b, uint64_t b_end)
{
    return a < b_end && b < a_end;
}

static bool share_device_memory(const struct ht_copy_side *a, const struct ht_copy_side *b)
{
    if (!a->parameter || !b->parameter)
        return false;
    if (!a->parameter->kind->is_memory)
        return a->value == b->value && overlap(a->begin, a->end, b->begin, b->end);
    return overlap(a->value + a->begin, a->value + a->end, b->value + b->begin, b->value + b->end);
}

/* How `now` repeats `old`, or NULL. */
static const char *repetition(const struct ht_mirror *old, const struct ht_mirror *now)
{
    bool in_place = old->device.parameter && old->device.value == now->device.value &&
                    old->device.begin == now->device.begin;
    bool device_kept = old->changes == now->changes;

    if (old->host != now->host || old->bytes != now->bytes)
        return NULL;
    if (!now->to_device)
        return in_place && device_kept && !old->to_device
                   ? "fetch data again, though nothing has run on the device since"
                   : NULL;
    if (old->device.parameter && !in_place)
        return NULL;
    return old->to_device ? "send the same data again" : "send back the data that was just fetched";
}

/* A comparison is with the latest copy of a host's range, so only that copy is kept. */
static bool is_outdated(const struct ht_mirror *old, const struct ht_mirror *now, uint64_t host_end)
{
    if (old->host == now->host && old->bytes == now->bytes)
        return true;
    return now->to_device ? share_device_memory(&old->device, &now->device)
                          : overlap(old->host, old->host + old->bytes, now->host, host_end);
}

/* An upload is compared when it is queued, and a kernel ahead of it may write pinned memory later.
 */
static bool may_change_yet(const struct ht_act *act, const struct ht_copy *copy,
                           const struct ht_mirror *old)
{
    return copy->direction == HT_DIRECTION_TO_DEVICE && !copy->blocking &&
           old->launches != act->process->launches && old->waits == act->process->waits &&
           ht_place_of(act, &copy->from);
}

bool ht_mirrors_proven(const struct ht_suspect *suspect)
{
    return suspect->unchanged && !suspect->changed;
}

static void weigh_comparison(struct ht_advised_thread *thread)
{
    if (thread->repeat && thread->is_compared)
        ++*(thread->is_unchanged ? &thread->repeat->unchanged : &thread->repeat->changed);
    thread->is_compared = false;
}

void ht_mirrors_compared(struct ht_adviser *adviser, const struct ht_step *step)
{
    struct ht_advised_thread *thread = ht_advised_thread(adviser, step->thread);
    const struct ht_open_call *open = step->thread->calls.items;
    size_t depth = step->thread->calls.count;

    thread->is_compared = true;
    thread->is_unchanged = ht_record_number(step->record, "unchanged");

    /* A copy may be compared while a call that is built on it is still open. */
    if (!depth || !ht_traits_of(adviser, open[depth - 1].entry.class)->of_runtime)
        weigh_comparison(thread);
}

struct ht_suspect *ht_mirrors_copied(const struct ht_act *act, const struct ht_copy *copy)
{
    struct ht_advised_process *process = act->process;
    bool to_device = copy->direction == HT_DIRECTION_TO_DEVICE;
    const struct ht_copy_side *host = to_device ? &copy->from : &copy->to;
    struct ht_mirror now = {
        host->value + host->begin,
        copy->bytes,
        to_device ? copy->to : copy->from,
        to_device,
        act->at,
        process->changes,
        process->launches,
        process->waits,
    };
    struct ht_suspect *suspect = NULL;
    size_t kept = 0;

    HT_EACH (old, process->mirrors) {
        const char *how = suspect ? NULL : repetition(old, &now);

        if (how && !may_change_yet(act, copy, old)) {
            suspect = ht_suspect_at(act->adviser, HT_WASTE_REDUNDANT, act->at);
            suspect->subject = how;
            if (old->at.origin != act->at.origin || old->at.class != act->at.class)
                suspect->other = old->at;
        } else if (!is_outdated(old, &now, host->value + host->end)) {
            process->mirrors.items[kept++] = *old;
        }
    }
    process->mirrors.count = kept;
    act->thread->repeat = suspect;
    weigh_comparison(act->thread);
    if (suspect && !ht_mirrors_proven(suspect) &&
        (suspect->changed || suspect->count >= MOST_UNCOMPARED))
        suspect = NULL;

    /* The sides of an image or a rectangle do not say just which bytes moved. */
    if (now.bytes <= HT_SMALL_BYTES || now.device.end - now.device.begin != now.bytes ||
        host->end - host->begin != now.bytes) {
        process->changes += to_device;
        return suspect;
    }
    if (kept == MAX_MIRRORS)
        memmove(process->mirrors.items, process->mirrors.items + 1,
                --process->mirrors.count * sizeof now);
    HT_PUSH(process->mirrors, now);
    process->copies_large = true;
    return suspect;
}

/* Data that is sent to a new buffer in place of a freed one could have stayed where it was. */
void ht_mirrors_ended(struct ht_adviser *adviser, const struct ht_object *object)
{
    if (!object->memory)
        return;

    uint64_t size = object->family->kind->is_memory ? object->size : 1;
    HT_EACH (mirror, ht_advised_process(adviser, object->family->process)->mirrors) {
        if (mirror->device.value - object->value < size)
            mirror->device.parameter = NULL;
    }
}
