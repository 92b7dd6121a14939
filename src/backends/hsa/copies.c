/*
 * Asynchronous copies. No packet can follow a copy, so the runtime's handler thread passes the
 * firing of our signal on to the program's.
 */
#include "backends/hsa/work.h"

/* By hsa_amd_copy_direction_t: one bit for a device as the target, the next for the source. */
static const char *const names[] = {"copy host to host", "copy host to device",
                                    "copy device to host", "copy device to device"};

static _Atomic bool program_profiles;

hsa_status_t ht_hsa_copies_load(void)
{
    program_profiles = false;
    return ht_hsa_next.profile_copies(true);
}

hsa_status_t ht_hsa_profile_copies(bool enable)
{
    program_profiles = enable;
    return ht_hsa_next.profile_copies(true);
}

static void report(struct ht_hsa_work *work)
{
    struct ht_hsa_times ticks = {0};
    struct ht_device_times times;
    hsa_status_t status = ht_hsa_next.copy_time(work->signal, &ticks);

    if (ht_hsa_work_times(work, status, ticks, &times))
        ht_hsa_emit_transfer(work->name, times.begin, times.end, work->launch.correlation,
                             work->launch.range, work->agent->number, work->bytes,
                             work->peers[0] != work->peers[1] ? work->peers : NULL, 0, NULL);
}

/* The program's signal fires last, so a copy that it has seen end is already in the trace. */
static bool finished(hsa_signal_value_t value, void *pointer)
{
    struct ht_hsa_work *work = pointer;
    struct hsa_signal_t theirs = work->theirs;
    bool refused = work->refused;

    if (!refused) {
        /* A negative value says that the copy failed. */
        if (value == 0)
            report(work);
        ht_device_settled(&work->launch);
    }
    ht_hsa_work_release(work);
    if (!refused && value == 0)
        ht_hsa_real.hsa_signal_subtract_screlease(theirs, 1);
    else if (!refused)
        ht_hsa_real.hsa_signal_store_screlease(theirs, value);
    return false;
}

/* The runtime has no plain test of a signal, but checks one before it looks for times in it. */
static bool is_signal(struct hsa_signal_t signal)
{
    struct ht_hsa_times unused;
    hsa_status_t status =
        signal.handle ? ht_hsa_next.copy_time(signal, &unused) : HSA_STATUS_ERROR_INVALID_SIGNAL;

    return status == HSA_STATUS_SUCCESS || status == HSA_STATUS_ERROR;
}

/* `agent` runs the copy. `peer` is its target if that is a GPU too, else `agent` again. */
static struct ht_hsa_work *begin(const struct ht_call *call, struct ht_hsa_agent *agent,
                                 const struct ht_hsa_agent *peer, uint32_t direction,
                                 uint64_t bytes, struct hsa_signal_t *completion)
{
    ht_hsa_signal_reused(*completion);

    /* An empty copy fires no signal, and a bad argument is for the runtime to refuse. */
    if (!ht_call_selected(call) || !agent || direction >= HT_COUNT(names) || !bytes ||
        !is_signal(*completion))
        return NULL;

    struct ht_hsa_work *work = ht_hsa_work_take(agent, names[direction]);
    if (!work)
        return NULL;
    work->theirs = *completion;
    work->bytes = bytes;
    work->peers[0] = agent->number;
    work->peers[1] = peer->number;

    /* Before the copy starts: afterwards a failure would leave the program waiting for ever. */
    hsa_status_t status = ht_hsa_real.hsa_amd_signal_async_handler(
        work->signal, HSA_SIGNAL_CONDITION_LT, 1, (uintptr_t)finished, work);
    if (status) {
        ht_hsa_work_release(work);
        ht_hsa_work_lost("to watch a signal", status);
        return NULL;
    }
    if (program_profiles)
        ht_hsa_work_stands_for(work, work->theirs);
    ht_hsa_work_launched(work, call);
    *completion = work->signal;
    return work;
}

struct ht_hsa_work *ht_hsa_copy_begin(const struct ht_call *call, struct hsa_agent_t to,
                                      struct hsa_agent_t from, uint64_t bytes,
                                      struct hsa_signal_t *completion)
{
    if (!ht_hsa_times_device())
        return NULL;

    struct ht_hsa_agent *target = ht_hsa_agent_find(to), *source = ht_hsa_agent_find(from);
    if (!target || !source)
        return NULL;
    return begin(call, source->is_gpu ? source : target, target->is_gpu ? target : source,
                 source->is_gpu * 2U + target->is_gpu, bytes, completion);
}

struct ht_hsa_work *ht_hsa_rect_begin(const struct ht_call *call, struct hsa_agent_t agent,
                                      uint32_t direction, const struct hsa_dim3_t *range,
                                      struct hsa_signal_t *completion)
{
    if (!ht_hsa_times_device())
        return NULL;

    struct ht_hsa_agent *runner = ht_hsa_agent_find(agent);
    return begin(call, runner, runner, direction, ht_hsa_volume(range), completion);
}

void ht_hsa_copy_end(struct ht_hsa_work *work, bool ok)
{
    if (!work || ok)
        return;
    ht_hsa_signal_reused(work->theirs);
    ht_device_settled(&work->launch);

    /* A handler cannot be withdrawn, only run. */
    work->refused = true;
    ht_hsa_real.hsa_signal_store_screlease(work->signal, 0);
}

void ht_hsa_batch_copied(bool ok, const struct hsa_amd_memory_copy_op_t *copies, uint32_t count)
{
    if (!ok || !ht_hsa_times_device())
        return;
    ht_hsa_untimed(ok, "HSA's batched copies");
    for (uint32_t i = 0; i < count; i++)
        ht_hsa_signal_reused((struct hsa_signal_t){copies[i].completion_signal_handle});
}

uint64_t ht_hsa_volume(const struct hsa_dim3_t *range)
{
    struct hsa_dim3_t copy;

    ht_put_value(&copy, range, sizeof copy);
    return (uint64_t)copy.x * copy.y * copy.z;
}
