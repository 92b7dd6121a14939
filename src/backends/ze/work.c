/* What a command is: a kernel's name and shape, or a copy's direction and size. */
#include "backends/ze/state.h"
#include "capture/repeats.h"

/* The table holds a description of each kernel's next launch, all but its grid. */
static struct ht_ze_work *find_kernel(ze_kernel_handle_t handle)
{
    return (struct ht_ze_work *)ht_table_get(&ht_ze.kernels, handle);
}

void ht_ze_kernel_created(const char *name, ze_kernel_handle_t handle)
{
    struct ze_kernel_properties_t facts = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};

    if (!ht_ze_enter())
        return;
    if (ht_ze_real.zeKernelGetProperties(handle, &facts))
        facts = (struct ze_kernel_properties_t){0};

    struct ht_ze_work *kernel = find_kernel(handle);
    if (!kernel)
        kernel = ht_ze_new(&ht_ze.spare.kernels, sizeof *kernel);
    if (kernel) {
        *kernel = (struct ht_ze_work){
            .name = name ? ht_keep_string(name) : NULL,
            .is_kernel = true,
            .block = {facts.requiredGroupSizeX, facts.requiredGroupSizeY, facts.requiredGroupSizeZ},
            .bytes = facts.localMemSize,
        };
    }
    ht_table_put(&ht_ze.kernels, handle, (uintptr_t)kernel);
    ht_ze_leave();
}

void ht_ze_kernel_sized(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct ht_ze_work *kernel = find_kernel(handle);

    if (kernel)
        memcpy(kernel->block, (uint32_t[]){x, y, z}, sizeof kernel->block);
}

void ht_ze_kernel_destroying(ze_kernel_handle_t handle)
{
    if (ht_ze_enter()) {
        ht_ze_free(&ht_ze.spare.kernels, find_kernel(handle));
        ht_table_put(&ht_ze.kernels, handle, 0);
        ht_ze_leave();
    }
}

void ht_ze_kernel(struct ht_ze_append *append, bool ok, ze_kernel_handle_t handle,
                  const struct ze_group_count_t *groups, const struct ze_group_size_t *size)
{
    const struct ht_ze_work *kernel = append->command ? find_kernel(handle) : NULL;
    struct ht_ze_work work = kernel ? *kernel : (struct ht_ze_work){.is_kernel = true};

    if (!work.name)
        work.name = "unnamed kernel";
    if (ok && groups)
        memcpy(work.grid, groups, sizeof work.grid);
    if (size)
        memcpy(work.block, size, sizeof work.block);

    /* Intel's driver keeps that size for the kernel's later launches. */
    if (ok && size)
        ht_ze_kernel_sized(handle, size->groupSizeX, size->groupSizeY, size->groupSizeZ);
    ht_ze_append_end(append, ok, &work);
}

enum place { HOST, DEVICE, EITHER };

static enum place place_of(ze_context_handle_t context, const void *address)
{
    struct ze_memory_allocation_properties_t facts = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};

    if (address == HT_ZE_IMAGE)
        return DEVICE;
    if (ht_ze_real.zeMemGetAllocProperties(context, address, &facts, NULL) ||
        facts.type == ZE_MEMORY_TYPE_SHARED)
        return EITHER;

    /* Memory that the driver does not know is the program's own. */
    return facts.type == ZE_MEMORY_TYPE_DEVICE ? DEVICE : HOST;
}

static const char *direction(enum place to, enum place from)
{
    if (to == DEVICE && from != EITHER)
        return from == HOST ? "copy host to device" : "copy device to device";
    return to == HOST && from == DEVICE ? "copy device to host" : "copy";
}

void ht_ze_copy(struct ht_ze_append *append, bool ok, const void *to, const void *from,
                uint64_t bytes)
{
    struct ht_ze_work work = {.bytes = bytes};
    bool uploads_now = false;

    if (ok && append->command) {
        ze_context_handle_t context = append->list->supply->context;
        enum place target = place_of(context, to), source = from ? place_of(context, from) : EITHER;

        work.name = direction(target, source);
        uploads_now = append->list->immediate && target == DEVICE && source == HOST;
    }
    ht_ze_append_end(append, ok, &work);
    if (uploads_now)
        ht_repeats_copied(append->call, from, bytes, true);
}

void ht_ze_fill(struct ht_ze_append *append, bool ok, uint64_t bytes)
{
    ht_ze_append_end(append, ok, &(struct ht_ze_work){.name = "fill", .bytes = bytes});
}
