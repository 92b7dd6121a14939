/* What OpenCL's notes call. A `real` argument is the function that the program asked for. */
#ifndef HT_BACKENDS_OPENCL_OPENCL_H
#define HT_BACKENDS_OPENCL_OPENCL_H

#include "generated/opencl.h"

extern const struct ht_backend ht_opencl_backend;

/* One enqueue, between the hooks before and after it. */
struct ht_opencl_command {
    struct ht_opencl_queue *queue; /* NULL if the command is not timed */
    const struct ht_call *call;
    cl_event *event; /* the program's, or `own` */
    cl_event own;
};

/* Points `event` at storage of ours if the program wants none. A `queue` of 0 is not known yet. */
void ht_opencl_begin(struct ht_opencl_command *command, const struct ht_call *call,
                     cl_command_queue queue, cl_event **event);
void ht_opencl_kernel(struct ht_opencl_command *command, bool ok, cl_kernel kernel,
                      cl_uint dimensions, const size_t *global, const size_t *local);
void ht_opencl_launch(struct ht_opencl_command *command, bool ok, const char *name);
void ht_opencl_transfer(struct ht_opencl_command *command, bool ok, const char *name,
                        uint64_t bytes, bool blocking);
void ht_opencl_usm_copy(struct ht_opencl_command *command, bool ok, const void *to,
                        const void *from, uint64_t bytes, bool blocking);

/* Reports the commands that have finished, and lets their events go. It never waits. */
void ht_opencl_collect(void);

/* From now on, lets each event go when it completes: the program may be waiting for its context to.
 */
void ht_opencl_let_go_promptly(void);

cl_command_queue ht_opencl_create_queue(void *real, cl_context context, cl_device_id device,
                                        cl_command_queue_properties properties, cl_int *error);
cl_command_queue ht_opencl_create_queue_with(void *real, cl_context context, cl_device_id device,
                                             const cl_queue_properties *properties, cl_int *error);
cl_int ht_opencl_set_queue_property(void *real, cl_command_queue queue,
                                    cl_command_queue_properties properties, cl_bool enable,
                                    cl_command_queue_properties *old);

typedef cl_int ht_opencl_query(uintptr_t object, cl_uint name, size_t size, void *value,
                               size_t *size_ret);
cl_int ht_opencl_queue_info(void *real, cl_command_queue queue, cl_uint name, size_t size,
                            void *value, size_t *size_ret);
cl_int ht_opencl_profiling_info(void *real, cl_event event, cl_uint name, size_t size, void *value,
                                size_t *size_ret);
cl_int ht_opencl_event_info(void *real, cl_event event, cl_uint name, size_t size, void *value,
                            size_t *size_ret);

/* A program need not ask how many parts there are. They are then counted in `own_count`. */
static inline void ht_opencl_partitioning(const cl_device_id *parts, cl_uint **count,
                                          cl_uint *own_count)
{
    *own_count = 0;
    if (parts && !*count)
        *count = own_count;
}

/* After a device was divided by the properties `how`. `parts` may be null, and then so may `count`.
 */
void ht_opencl_partitioned(cl_device_id handle, const void *how, const cl_device_id *parts,
                           cl_uint room, const cl_uint *count);

uint64_t ht_opencl_region_size(cl_mem image, const size_t *region);
uint64_t ht_opencl_image_size(cl_mem image);

/* Asks for an extension's function with the program's own arguments, and wraps the answer. */
void *ht_opencl_address(const char *name, void *real, uintptr_t first, uintptr_t second);

static inline cl_uint ht_opencl_filled(cl_uint room, const cl_uint *available)
{
    return available ? HT_MIN(room, *available) : room;
}

/* Each tells tools where a new allocation lies. `buffer` is 0 if the call failed. */
void ht_opencl_allocated(cl_device_id device);
void ht_opencl_buffer_allocated(cl_mem buffer, cl_context context, cl_mem_flags flags);

#endif
