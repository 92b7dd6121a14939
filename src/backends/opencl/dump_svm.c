/* Live allocations of shared virtual memory, which nothing but us keeps alive while we read them.
 */
#include "backends/opencl/dump_parts.h"
#include "capture/modules.h"

struct ht_dump_svm {
    struct ht_dump_svm *next, **link;
    cl_context context;
    uintptr_t start;
    size_t size;
    size_t holders; /* the program, and each read */
    bool ours_to_free;
};

static struct {
    struct ht_lock lock;
    struct ht_table by_start;
    struct ht_dump_svm *live, *spare;
} svm;

/* Not among the helpers, which every runtime must have: these came with OpenCL 2. */
static struct {
    cl_int (*copy)(cl_command_queue, cl_bool, void *, uintptr_t, size_t, cl_uint, const cl_event *,
                   cl_event *);
    void (*free)(cl_context, uintptr_t);
} real;

static void find_beside(void *function)
{
    const struct link_map *module = ht_module_at((uintptr_t)function, NULL);

    real.free = module ? ht_elf_symbol(module, "clSVMFree") : NULL;
    real.copy = real.free ? ht_elf_symbol(module, "clEnqueueSVMMemcpy") : NULL;
}

void ht_opencl_dump_svm_made(void *allocator, cl_context context, const void *start, size_t size)
{
    if (!ht_process.config.dump_buffers || !start)
        return;
    if (!real.copy)
        ht_with_modules(find_beside, allocator);
    if (!real.copy || !ht_lock(&svm.lock))
        return;

    struct ht_dump_svm *made = svm.spare ? svm.spare : ht_keep(sizeof *made);
    if (made) {
        svm.spare = made->next;
        *made =
            (struct ht_dump_svm){svm.live, &svm.live, context, (uintptr_t)start, size, 1, false};
        if (svm.live)
            svm.live->link = &made->next;
        svm.live = made;
        ht_table_put(&svm.by_start, made->start, (uintptr_t)made);
    }
    ht_unlock(&svm.lock);
}

/* With the lock held. Returns whether that was the last holder. */
static bool let_go(struct ht_dump_svm *allocation)
{
    if (--allocation->holders)
        return false;
    allocation->next = svm.spare;
    svm.spare = allocation;
    return true;
}

/* Returns whether a read of ours still needs it. */
static bool forget(uintptr_t start, bool ours_to_free)
{
    if (!ht_process.config.dump_buffers || !ht_lock(&svm.lock))
        return false;

    struct ht_dump_svm *allocation = (struct ht_dump_svm *)ht_table_get(&svm.by_start, start);
    bool needed = false;
    if (allocation) {
        ht_table_put(&svm.by_start, start, 0);
        *allocation->link = allocation->next;
        if (allocation->next)
            allocation->next->link = allocation->link;
        allocation->ours_to_free = ours_to_free;
        needed = !let_go(allocation);
    }
    ht_unlock(&svm.lock);
    return needed;
}

bool ht_opencl_dump_svm_free_later(const void *start)
{
    return forget((uintptr_t)start, true);
}

void ht_opencl_dump_svm_gone(cl_uint count, void *const *starts)
{
    for (cl_uint i = 0; i < count; i++)
        forget((uintptr_t)starts[i], false);
}

struct ht_dump_svm *ht_dump_svm_hold(uintptr_t address, size_t *size)
{
    if (!address || !ht_lock(&svm.lock))
        return NULL;

    struct ht_dump_svm *allocation = svm.live;
    while (allocation && address - allocation->start >= allocation->size)
        allocation = allocation->next;
    if (allocation) {
        allocation->holders++;
        *size = allocation->start + allocation->size - address;
    }
    ht_unlock(&svm.lock);
    return allocation;
}

void ht_dump_svm_release(struct ht_dump_svm *allocation)
{
    if (!allocation || !ht_lock(&svm.lock))
        return;

    struct ht_dump_svm was = *allocation;
    bool last = let_go(allocation);
    ht_unlock(&svm.lock);
    if (last && was.ours_to_free)
        real.free(was.context, was.start);
}

cl_int ht_dump_svm_read(const struct ht_dump_chain *chain, struct ht_dump_snapshot *snapshot)
{
    return real.copy(chain->queue, CL_FALSE, snapshot->data, snapshot->buffer, snapshot->size,
                     chain->count, chain->waits, &snapshot->arrival);
}

void ht_dump_svm_forked(void)
{
    memset(&svm, 0, sizeof svm);
}
