/* sync-after-every-launch and host-wait: a wait is judged by what the thread does next. */
#include "analysis/advise/adviser.h"

/* Less than this between two calls is the loop itself, and no work of the host's. */
#define HOST_WORK (100 * HT_MICROSECOND)

static void judge_wait(const struct ht_act *launch)
{
    const struct ht_advised_thread *thread = launch->thread;
    uint64_t waited = thread->wait_end_ns - thread->wait.time_ns;
    uint64_t between = launch->at.time_ns - thread->wait_end_ns;
    uint64_t worked = between - HT_MIN(between, thread->device_calls_ns - thread->wait_calls_ns);

    if (thread->wait_is_bare) {
        struct ht_suspect *suspect = ht_suspect_at(launch->adviser, HT_WASTE_SYNC, thread->wait);

        suspect->count++;
        suspect->other = thread->launch;
        ht_claim(launch->adviser, suspect, thread->wait.time_ns,
                 between < HOST_WORK ? launch->at.time_ns : thread->wait_end_ns);
        ht_claim_call(launch, suspect);
    }
    if (waited >= HOST_WORK && worked >= HOST_WORK) {
        struct ht_suspect *suspect =
            ht_suspect_at(launch->adviser, HT_WASTE_HOST_WAIT, thread->wait);

        suspect->count++;
        suspect->stake_ns += HT_MIN(waited, worked);
        suspect->part_ns += waited;
        suspect->whole_ns += worked;
    }
}

void ht_waits_returned(const struct ht_act *act)
{
    struct ht_advised_thread *thread = act->thread;
    const struct ht_traits *traits = act->traits;
    enum ht_class class = act->at.class->call_class;

    if (act->is_deferred)
        return;
    if (traits->deeds & HT_DEED_LAUNCHES) {
        if (thread->wait.class)
            judge_wait(act);
        thread->wait.class = NULL;
        thread->launch = act->at;
        thread->launches++;
    } else if (thread->launches && (traits->deeds & HT_DEED_WAITS ||
                                    ht_call_blocks(traits->roles, &act->step->call->entry))) {
        thread->wait = act->at;
        thread->wait_end_ns = act->step->time_ns;
        thread->wait_calls_ns = thread->device_calls_ns + (act->step->time_ns - act->at.time_ns);
        thread->wait_is_bare = thread->launches == 1 && class == HT_CLASS_WAIT;
        thread->launches = 0;
    } else {
        /* A copy, a message, a barrier or a release may be what the wait was for. */
        thread->wait_is_bare &= class != HT_CLASS_TRANSFER && !ht_act_communicates(act) &&
                                !(traits->deeds & HT_DEED_ALLOCATES);
    }
}
