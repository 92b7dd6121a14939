/* What OpenCL's notes call for --dump. Each does nothing unless it was asked for. Any thread. */
#ifndef HT_BACKENDS_OPENCL_DUMP_H
#define HT_BACKENDS_OPENCL_DUMP_H

#include "backends/opencl/opencl.h"

/* A `program` of 0 is one that could not be made. */
void ht_opencl_dump_source(cl_program program, cl_uint count, const char *const *strings,
                           const size_t *lengths);
void ht_opencl_dump_il(cl_program program, const void *il, size_t size);
void ht_opencl_dump_binaries(cl_program program, cl_uint count, const cl_device_id *devices,
                             const size_t *sizes, const uint8_t *const *binaries);
void ht_opencl_dump_built(cl_program program, cl_int result);

/* A build with a callback may return before it is over, so ours goes in front of that one. */
void ht_opencl_dump_on_notify(uintptr_t *notify, void **user_data);

void ht_opencl_dump_buffer_made(cl_mem buffer);
void ht_opencl_dump_user_event_made(void);

/* `allocator` is the runtime's clSVMAlloc. */
void ht_opencl_dump_svm_made(void *allocator, cl_context context, const void *start, size_t size);
void ht_opencl_dump_svm_gone(cl_uint count, void *const *starts);

/* Returns true if a read of ours still needs the memory, which is then freed after that read. */
bool ht_opencl_dump_svm_free_later(const void *start);

void ht_opencl_dump_remember_address(cl_kernel kernel, cl_uint index, const void *address);
void ht_opencl_dump_cloned(cl_kernel clone, cl_kernel source);
void ht_opencl_dump_remember(cl_kernel kernel, cl_uint index, size_t size, const void *value);

static inline uintptr_t ht_opencl_dump_argument(uintptr_t result, cl_kernel kernel, cl_uint index,
                                                size_t size, const void *value)
{
    if (HT_UNLIKELY(ht_process.config.dump_buffers) && (cl_int)result == CL_SUCCESS)
        ht_opencl_dump_remember(kernel, index, size, value);
    return result;
}

/* A kernel launch, but for its events. A task has no range. */
struct ht_opencl_request {
    void *real;
    cl_command_queue queue;
    cl_kernel kernel;
    bool has_range;
    uintptr_t dimensions, offset, global, local;
};

static inline cl_int ht_opencl_submit(const struct ht_opencl_request *request, cl_uint wait_count,
                                      const cl_event *waits, cl_event *event)
{
    cl_int (*task)(cl_command_queue, cl_kernel, cl_uint, const cl_event *, cl_event *) =
        request->real;
    cl_int (*range)(cl_command_queue, cl_kernel, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                    cl_uint, const cl_event *, cl_event *) = request->real;

    return request->has_range
               ? range(request->queue, request->kernel, request->dimensions, request->offset,
                       request->global, request->local, wait_count, waits, event)
               : task(request->queue, request->kernel, wait_count, waits, event);
}

cl_int ht_opencl_dump_launch(struct ht_opencl_command *command,
                             const struct ht_opencl_request *request, cl_uint wait_count,
                             const cl_event *waits, cl_event *event);

static inline cl_int ht_opencl_enqueue(struct ht_opencl_command *command,
                                       const struct ht_opencl_request *request, cl_uint wait_count,
                                       const cl_event *waits, cl_event *event)
{
    return HT_UNLIKELY(ht_process.config.dump_buffers)
               ? ht_opencl_dump_launch(command, request, wait_count, waits, event)
               : ht_opencl_submit(request, wait_count, waits, event);
}

/* The launch's own event if the program holds a substitute for it; else `event`. */
cl_event ht_opencl_dump_original(cl_event event);

/* Counts the program's references to a substitute. Returns `event`. */
cl_event ht_opencl_dump_reference(cl_event event, int change);

/* Writes out the buffers that have arrived. It never waits. */
void ht_opencl_dump_collect(bool thoroughly);

void ht_opencl_dump_forked(void);

#endif
