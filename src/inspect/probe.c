/* perf_event_open on the task clock, with the user registers and the top of the stack. */
#include "inspect/probe.h"

#include "inspect/procfs.h"
#include "session/sys.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* A ring holds eight samples, or two when the user's locked memory runs short. */
#define RECORD_SIZE (16U << 10)
#define STACK_COPY (RECORD_SIZE - 512)
#define ROOMY_RING (8 * RECORD_SIZE)
#define LEAST_RING (2 * RECORD_SIZE)

/* A sample, as the attributes below lay it out. The stack's size, bytes and used size follow. */
struct record {
    struct perf_event_header header;
    uint64_t time;
    uint32_t cpu, unused;
    uint64_t abi;
    uint64_t registers[HT_REGISTER_COUNT];
    uint64_t stack_size;
    uint8_t stack[RECORD_SIZE];
};

static int open_event(pid_t tid, uint64_t period_ns, bool with_kernel)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .sample_type =
            PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = HT_PERF_REGISTERS,
        .sample_stack_user = STACK_COPY,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
        .mmap = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_events = 1,
    };

    return (int)HT_SYS(perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int ht_probe_open(struct ht_probe *probe, pid_t tid, uint64_t period_ns)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int fd = open_event(tid, period_ns, true);

    *probe = (struct ht_probe){.sees_kernel = fd >= 0};
    probe->fd = fd == -EACCES ? open_event(tid, period_ns, false) : fd;
    if (probe->fd < 0)
        return probe->fd;
    for (size_t ring = ROOMY_RING; !probe->page && ring >= LEAST_RING; ring /= 2) {
        probe->size = page + HT_MAX(ring, page);
        probe->page = ht_map_file(probe->fd, probe->size, true);
    }
    if (!probe->page)
        close(probe->fd);
    return probe->page ? 0 : -ENOMEM;
}

void ht_probe_close(struct ht_probe *probe)
{
    if (!probe->page)
        return;
    munmap(probe->page, probe->size);
    close(probe->fd);
    probe->page = NULL;
}

static void copy_out(const struct perf_event_mmap_page *page, void *to, size_t size)
{
    const char *ring = (const char *)page + page->data_offset;
    size_t at = page->data_tail % page->data_size, first = HT_MIN(size, page->data_size - at);

    memcpy(mempcpy(to, ring + at, first), ring, size - first);
}

static bool decode(const struct record *record, struct ht_probe_sample *sample)
{
    uint64_t used = 0;

    if (record->abi != PERF_SAMPLE_REGS_ABI_64 || record->stack_size > STACK_COPY)
        return false;
    if (record->stack_size)
        memcpy(&used, record->stack + record->stack_size, sizeof used);
    *sample = (struct ht_probe_sample){
        {.stack = record->stack, .stack_size = used}, record->time, record->cpu};
    for (int i = 0; i < HT_REGISTER_COUNT; i++)
        ht_register_set(&sample->context.registers, HT_PERF_NUMBER(i), record->registers[i]);
    return true;
}

bool ht_probe_next(struct ht_probe *probe, struct ht_subject *subject,
                   struct ht_probe_sample *sample)
{
    static struct record record;
    struct perf_event_mmap_page *page = probe->page;

    /* Acquire and release pair with the kernel's, which writes `head` and reads `tail`. */
    while (page && __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) != page->data_tail) {
        copy_out(page, &record.header, sizeof record.header);
        copy_out(page, &record, HT_MIN(record.header.size, sizeof record));
        __atomic_store_n(&page->data_tail, page->data_tail + record.header.size, __ATOMIC_RELEASE);
        if (record.header.type == PERF_RECORD_MMAP)
            subject->regions_ns = 0;
        else if (record.header.type == PERF_RECORD_SAMPLE && decode(&record, sample))
            return true;
    }
    return false;
}

/* The top of the stack is copied at once, in case the thread wakes. */
bool ht_context_of_waiting(struct ht_context *context, const struct ht_subject *subject, int fd)
{
    static uint8_t copy[8192];

    if (!ht_proc_waiting(fd, &context->registers))
        return false;

    struct iovec theirs = {(void *)context->registers.value[HT_REGISTER_SP], sizeof copy};
    ssize_t size =
        process_vm_readv(subject->through, &(struct iovec){copy, sizeof copy}, 1, &theirs, 1, 0);
    context->stack = copy;
    context->stack_size = (size_t)HT_MAX(size, 0);
    return true;
}

char *ht_probe_refusal(int error)
{
    long paranoid = ht_proc_setting("perf_event_paranoid");

    if (error == -ENOMEM)
        return ht_format("there is no more locked memory for their samples; raise 'ulimit -l'");
    if (error == -EMFILE)
        return ht_format("there are too many threads for 'ulimit -n'");
    if (error == -EACCES && paranoid > 2)
        return ht_format("kernel.perf_event_paranoid is %ld, and must be 2 or less", paranoid);
    return ht_format("perf_event_open gives \"%s\", as under a container's seccomp filter",
                     strerror(-error));
}
