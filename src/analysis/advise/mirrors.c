/*
 * redundant-transfer. The trace holds no data, so this argues from opportunity: the device's side
 * is unchanged if nothing was launched, and the host's if the thread had no time to rewrite it.
 */
#include "analysis/advise/adviser.h"

#define MAX_MIRRORS 64

/* Faster than one core fills memory. */
#define BYTES_A_NANOSECOND 50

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
    if (old->at.thread != now->at.thread || (old->device.parameter && !in_place) ||
        now->own_ns - old->own_ns >= now->bytes / BYTES_A_NANOSECOND)
        return NULL;
    return old->to_device ? "send data again, sooner than this thread could have rewritten it"
                          : "send back data, sooner than this thread could have rewritten it";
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
        act->at.time_ns - act->thread->device_calls_ns,
        process->changes,
    };
    struct ht_suspect *suspect = NULL;
    size_t kept = 0;

    HT_EACH (old, process->mirrors) {
        const char *how = suspect ? NULL : repetition(old, &now);

        if (how) {
            suspect = ht_suspect_at(act->adviser, HT_WASTE_REDUNDANT, act->at);
            suspect->subject = how;
            if (old->at.origin != act->at.origin || old->at.class != act->at.class)
                suspect->other = old->at;
        } else if (to_device ? !share_device_memory(&old->device, &now.device)
                             : !overlap(old->host, old->host + old->bytes, now.host,
                                        host->value + host->end)) {
            process->mirrors.items[kept++] = *old;
        }
    }
    process->mirrors.count = kept;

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
