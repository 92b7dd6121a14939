/* The table of rules: what each is called, what it says, and what it needs of a trace. */
#include "analysis/advise/rules.h"

#include "analysis/advise/advise.h"
#include "util/table.h"

#define WORK (HT_DEED_LAUNCHES | HT_DEED_TRANSFERS)

static char *rebuild(const struct ht_suspect *s)
{
    return ht_format("%s builds repeat one that was already done", ht_count(s->count).text);
}

static char *allocation(const struct ht_suspect *s)
{
    return ht_format("memory is freed and allocated again %s times, %s on average",
                     ht_count(s->count).text, ht_size(s->bytes / s->count).text);
}

static char *creation(const struct ht_suspect *s)
{
    return ht_format("one %s is released and created again %s times", s->subject,
                     ht_count(s->count).text);
}

static char *redundant(const struct ht_suspect *s)
{
    return ht_format("%s copies, %s in all, %s", ht_count(s->count).text, ht_size(s->bytes).text,
                     s->subject);
}

static char *small(const struct ht_suspect *s)
{
    return ht_format("%s %s carry only %s each", ht_count(s->count).text, s->subject,
                     ht_size(s->bytes / s->count).text);
}

static char *pageable(const struct ht_suspect *s)
{
    return ht_format("%s asynchronous copies, %s in all, use host memory that is not pinned",
                     ht_count(s->count).text, ht_size(s->bytes).text);
}

static char *synchronous(const struct ht_suspect *s)
{
    return ht_format("%s waits each follow one launch and lead only to the next",
                     ht_count(s->count).text);
}

static char *blocking(const struct ht_suspect *s)
{
    return ht_format("%s %s between launches, %s in all, block the host while no kernel runs",
                     ht_count(s->count).text, s->subject, ht_size(s->bytes).text);
}

static char *idle(const struct ht_suspect *s)
{
    if (s->count == 1)
        return ht_format("this process gave the device nothing to do for %s before this call",
                         ht_duration(s->stake_ns).text);
    return ht_format(
        "this process gave the device nothing to do before this call %s times, for up to %s",
        ht_count(s->count).text, ht_duration(s->part_ns).text);
}

static char *low_use(const struct ht_suspect *s)
{
    return ht_format("the device works for only %s between %s short gaps of %s on average",
                     ht_duration(s->part_ns).text, ht_count(s->count).text,
                     ht_duration(s->stake_ns / s->count).text);
}

static char *host_wait(const struct ht_suspect *s)
{
    return ht_format("host and device take turns: the host waits here for %s, then works alone "
                     "for %s",
                     ht_duration(s->part_ns).text, ht_duration(s->whole_ns).text);
}

const struct ht_waste_rule ht_waste_rules[] = {
    [HT_WASTE_REBUILD] =
        {
            {"rebuild-in-loop", HT_SEVERITY_WARNING,
             "The same program is built or loaded again and again"},
            rebuild,
            .other = "first built by",
            .cure = "build it once, and keep the program and its kernels",
            .least = 2,
            .needs = HT_DEED_BUILDS,
        },
    [HT_WASTE_ALLOCATION] =
        {
            {"allocation-in-loop", HT_SEVERITY_WARNING,
             "Memory is freed, and allocated again at the same place"},
            allocation,
            .other = "freed by",
            .cure = "allocate once before the loop, or take the memory from a pool",
            .least = 5,
            .needs = HT_DEED_ALLOCATES,
        },
    [HT_WASTE_CREATION] =
        {
            {"creation-in-loop", HT_SEVERITY_WARNING,
             "The same for a context, queue, kernel, communicator or other object"},
            creation,
            .other = "released by",
            .cure = "create it once before the loop, and keep it",
            .least = 5,
            .needs = HT_DEED_ALLOCATES,
        },
    [HT_WASTE_REDUNDANT] =
        {
            {"redundant-transfer", HT_SEVERITY_WARNING,
             "A copy moves data that has already been moved"},
            redundant,
            .other = "already moved by",
            .cure = "keep the data on the device, and copy only what has changed",
            .least = 2,
            .needs = WORK,
            .reads_silence = true,
        },
    [HT_WASTE_SMALL] =
        {
            {"small-transfers", HT_SEVERITY_WARNING, "Many small copies or messages could be one"},
            small,
            .cure = "gather the pieces, and move them in one transfer",
            .least = 16,
            .needs = WORK,
        },
    [HT_WASTE_PAGEABLE] =
        {
            {"pageable-transfer", HT_SEVERITY_WARNING,
             "An asynchronous copy uses host memory that is not pinned, and so blocks"},
            pageable,
            .cure = "pin the memory once, with cudaMallocHost, cuMemHostRegister or hipHostMalloc",
            .least = 5,
            .needs = HT_DEED_TRANSFERS | HT_DEED_ALLOCATES,
            .reads_silence = true,
        },
    [HT_WASTE_SYNC] =
        {
            {"sync-after-every-launch", HT_SEVERITY_WARNING,
             "The host waits for each kernel, only to launch the next"},
            synchronous,
            .other = "launched by",
            .cure = "queue the launches, and wait once where the results are needed",
            .least = 5,
            .needs = WORK | HT_DEED_WAITS,
            .needs_device_times = true,
        },
    [HT_WASTE_BLOCKING] =
        {
            {"blocking-transfer", HT_SEVERITY_NOTE,
             "Blocking copies or fills between launches leave the device without kernels"},
            blocking,
            .cure = "make them asynchronous, on a second queue if they are large, or make fewer",
            .least = 16,
            .needs = WORK,
            .needs_device_times = true,
        },
    [HT_WASTE_IDLE] =
        {
            {"device-idle", HT_SEVERITY_WARNING, "The device has nothing to do for long stretches"},
            idle,
            .cure =
                "queue work before the host turns to other things; --sample shows what they are",
            .least = 1,
            .needs = WORK,
            .needs_device_times = true,
            .reads_silence = true,
        },
    [HT_WASTE_LOW_USE] =
        {
            {"low-device-use", HT_SEVERITY_NOTE,
             "The device's work comes in pieces too small to keep it busy"},
            low_use,
            .cure =
                "give each launch more to do: fuse kernels, take larger batches, or use a graph",
            .least = 100,
            .needs = WORK,
            .needs_device_times = true,
            .reads_silence = true,
        },
    [HT_WASTE_HOST_WAIT] =
        {
            {"host-wait", HT_SEVERITY_NOTE,
             "The host waits for the device, and then the device for the host"},
            host_wait,
            .cure = "move the host's work between the launch and the wait, if it needs no result",
            .least = 5,
            .needs = WORK | HT_DEED_WAITS,
            .reads_silence = true,
        },
    [HT_WASTE_IMBALANCE] =
        {
            {"load-imbalance", HT_SEVERITY_WARNING,
             "Ranks or threads keep waiting for the same one"},
            .least = 1,
            .needs = HT_DEED_MEETS,
        },
};
