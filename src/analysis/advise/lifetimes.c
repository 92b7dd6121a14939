/*
 * allocation-in-loop and creation-in-loop: a place makes an object when it could have kept one that
 * it made before. A suspect's `memo` counts those that were released, and not yet replaced.
 */
#include "analysis/advise/adviser.h"

/* NULL for what is meant to come and go: events, requests, programs, and memory from a pool. */
static struct ht_suspect *maker_of(const struct ht_act *act, const struct ht_object *object)
{
    if (!object->created.class || object->is_internal)
        return NULL;

    const struct ht_traits *traits = ht_traits_of(act->adviser, object->created.class);
    if (!(traits->deeds & HT_DEED_ALLOCATES) || traits->is_async ||
        traits->roles->entry->call_class != HT_CLASS_OTHER ||
        (traits->build && object->making != HT_MAKING_CONTEXT))
        return NULL;
    return ht_suspect_at(act->adviser, object->memory ? HT_WASTE_ALLOCATION : HT_WASTE_CREATION,
                         object->created);
}

void ht_lifetimes_entered(const struct ht_act *act)
{
    act->thread->releasing = NULL;
    HT_EACH (use, act->adviser->objects.uses) {
        if (use->action == HT_ACTION_RELEASE && !use->is_stale && !use->object->references)
            act->thread->releasing = maker_of(act, use->object);
    }
}

void ht_lifetimes_returned(const struct ht_act *act)
{
    struct ht_suspect *suspect = act->thread->releasing;

    act->thread->releasing = NULL;
    if (suspect) {
        suspect->memo++;
        suspect->other = act->at;
        if (suspect->count)
            ht_claim_call(act, suspect);
    }
    HT_EACH (object, act->adviser->objects.made) {
        suspect = maker_of(act, *object);
        if (suspect && suspect->memo) {
            suspect->memo--;
            suspect->count++;
            suspect->bytes += (*object)->size;
            suspect->subject = (*object)->family->kind->name;
            ht_claim_call(act, suspect);
        }
    }
}
