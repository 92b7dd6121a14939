/* What --dump buffers remembers: live buffers and images, kernels' arguments, and substituted
 * events. */
#include "backends/opencl/dump_parts.h"

static struct {
    struct ht_table buffers, arguments;
    struct ht_table originals, references; /* both by substitute */
    struct ht_lock counting;
} known;

static void forget_buffer(cl_mem buffer, void *unused)
{
    (void)unused;
    ht_table_put(&known.buffers, buffer, 0);
}

void ht_opencl_dump_buffer_made(cl_mem buffer)
{
    if (ht_process.config.dump_buffers && buffer && ht_opencl_usable() &&
        ht_opencl_real.clSetMemObjectDestructorCallback(buffer, (uintptr_t)forget_buffer, NULL) ==
            CL_SUCCESS)
        ht_table_put(&known.buffers, buffer, 1);
}

/*
 * Addresses leave the top 16 bits free. A released kernel's entries need no clearing: a kernel
 * that gets its handle cannot be launched until every argument has been set again.
 */
static uintptr_t key_of(cl_kernel kernel, cl_uint index)
{
    return kernel ^ (uintptr_t)index << 48;
}

void ht_opencl_dump_remember(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    cl_mem buffer = 0;

    /* Types are known only for programs built with -cl-kernel-arg-info, so go by the value. */
    if (size == sizeof buffer)
        HT_KEEPING_ERRNO(ht_put_value(&buffer, value, sizeof buffer));
    ht_table_put(&known.arguments, key_of(kernel, index),
                 ht_table_get(&known.buffers, buffer) ? buffer : 0);
}

void ht_opencl_dump_remember_address(cl_kernel kernel, cl_uint index, const void *address)
{
    if (ht_process.config.dump_buffers)
        ht_table_put(&known.arguments, key_of(kernel, index), (uintptr_t)address);
}

cl_uint ht_opencl_dump_argument_count(cl_kernel kernel)
{
    cl_uint count = 0;

    ht_opencl_real.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    return count;
}

cl_mem ht_opencl_dump_buffer_at(cl_kernel kernel, cl_uint index)
{
    return ht_table_get(&known.arguments, key_of(kernel, index));
}

bool ht_opencl_dump_is_object(cl_mem memory)
{
    return ht_table_get(&known.buffers, memory);
}

void ht_opencl_dump_cloned(cl_kernel clone, cl_kernel source)
{
    if (!ht_process.config.dump_buffers || !clone || !ht_opencl_usable())
        return;
    for (cl_uint i = ht_opencl_dump_argument_count(clone); i--;)
        ht_table_put(&known.arguments, key_of(clone, i), ht_opencl_dump_buffer_at(source, i));
}

bool ht_opencl_dump_substitute(cl_event substitute, cl_event original)
{
    if (!ht_table_put(&known.originals, substitute, original))
        return false;
    if (!ht_table_put(&known.references, substitute, 1)) {
        ht_table_put(&known.originals, substitute, 0);
        return false;
    }
    ht_opencl_real.clRetainEvent(original);
    return true;
}

cl_event ht_opencl_dump_original(cl_event event)
{
    cl_event original = ht_process.config.dump_buffers ? ht_table_get(&known.originals, event) : 0;

    return original ? original : event;
}

cl_event ht_opencl_dump_reference(cl_event event, int change)
{
    cl_event original = ht_opencl_dump_original(event);

    if (original == event || !ht_lock(&known.counting))
        return event;

    uintptr_t left = ht_table_get(&known.references, event) + (uintptr_t)change;
    ht_table_put(&known.references, event, left);
    if (!left)
        ht_table_put(&known.originals, event, 0);
    ht_unlock(&known.counting);
    if (!left)
        HT_KEEPING_ERRNO(ht_opencl_real.clReleaseEvent(original));
    return event;
}

void ht_opencl_dump_objects_forked(void)
{
    memset(&known, 0, sizeof known);
}
