/* What Level Zero's notes call. Any thread may call each of these. */
#ifndef HT_BACKENDS_ZE_ZE_H
#define HT_BACKENDS_ZE_ZE_H

#include "generated/ze.h"

extern const struct ht_backend ht_ze_backend;

/* One append of a kernel, copy or fill, between the hooks before and after it. */
struct ht_ze_append {
    const struct ht_call *call;
    struct ht_ze_list *list;       /* NULL if we do not know it */
    struct ht_ze_command *command; /* NULL if the command is not timed */
    ze_event_handle_t theirs;      /* the signal event that the program passed */
    bool wanted;                   /* whether a command that is not timed is a loss */
    ze_result_t refusal;           /* the driver's answer to our event, if it had to be left out */
};

/* `signal` is the argument that the driver will get, which may become an event of ours. */
void ht_ze_append_begin(struct ht_ze_append *append, const struct ht_call *call,
                        ze_command_list_handle_t list, ze_event_handle_t *signal);

/*
 * Whether the driver may have refused the command for our event's sake. Only errors that come from
 * checking arguments count: after any other, the command may have been submitted.
 */
static inline bool ht_ze_append_refused(struct ht_ze_append *append, ze_event_handle_t signal,
                                        ze_result_t result)
{
    if (signal != append->theirs && (result == ZE_RESULT_ERROR_INVALID_ARGUMENT ||
                                     result == ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT ||
                                     result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE))
        append->refusal = result;
    return append->refusal;
}

/* Makes the `call`, and makes it again as the program wrote it if our event is refused. */
#define HT_ZE_APPEND(append, signal, call)                                                         \
    ({                                                                                             \
        uintptr_t answer = call;                                                                   \
                                                                                                   \
        if (ht_ze_append_refused(&(append), signal, (ze_result_t)answer)) {                        \
            (signal) = (append).theirs;                                                            \
            answer = call;                                                                         \
        }                                                                                          \
        answer;                                                                                    \
    })

/* One of these follows the call. A null `groups` is unknown; a null `size` is the kernel's. */
void ht_ze_kernel(struct ht_ze_append *append, bool ok, ze_kernel_handle_t kernel,
                  const struct ze_group_count_t *groups, const struct ze_group_size_t *size);
void ht_ze_copy(struct ht_ze_append *append, bool ok, const void *to, const void *from,
                uint64_t bytes);
void ht_ze_fill(struct ht_ze_append *append, bool ok, uint64_t bytes);

/* Stands for an image as one end of a copy. */
#define HT_ZE_IMAGE ((const void *)UINTPTR_MAX)

static inline uint64_t ht_ze_region_size(const struct ze_copy_region_t *region)
{
    /* A depth of 0 means a copy in two dimensions. */
    return region ? (uint64_t)region->width * region->height * HT_MAX(region->depth, 1) : 0;
}

void ht_ze_image_created(const struct ze_image_desc_t *desc, ze_image_handle_t handle);
void ht_ze_image_destroying(ze_image_handle_t handle);

/* In bytes. A null `region` is the whole image. */
uint64_t ht_ze_image_size(ze_image_handle_t handle, const struct ze_image_region_t *region);

/* Around a call that runs regular lists. `queue` is an immediate list unless `is_queue`. */
void ht_ze_execute_begin(uintptr_t queue, bool is_queue, uint32_t count,
                         const ze_command_list_handle_t *lists);
void ht_ze_execute_end(const struct ht_call *call, bool ok, uintptr_t queue, uint32_t count,
                       const ze_command_list_handle_t *lists);

/* Reports the commands that have finished. It never waits. */
void ht_ze_collect(void);

void ht_ze_regular_list_created(ze_context_handle_t context, ze_device_handle_t device,
                                const struct ze_command_list_desc_t *desc,
                                ze_command_list_handle_t handle);
void ht_ze_immediate_list_created(ze_context_handle_t context, ze_device_handle_t device,
                                  const struct ze_command_queue_desc_t *desc,
                                  ze_command_list_handle_t handle);
void ht_ze_list_reset(ze_command_list_handle_t handle);

/* The handle is let go first, since another thread may get it before the destroy returns. */
struct ht_ze_list *ht_ze_list_destroying(ze_command_list_handle_t handle);
void ht_ze_list_destroyed(struct ht_ze_list *list, bool ok);

/* Graphs. A capture may end with an error as its `result`. */
void ht_ze_capture_began(ze_command_list_handle_t handle);
void ht_ze_capture_ended(ze_command_list_handle_t handle, ze_result_t result);
void ht_ze_graph_appended(const struct ht_call *call);

void ht_ze_context_destroying(ze_context_handle_t context);

void ht_ze_kernel_created(const char *name, ze_kernel_handle_t handle);
void ht_ze_kernel_sized(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z);
void ht_ze_kernel_destroying(ze_kernel_handle_t handle);

void ht_ze_pool_created(const struct ze_event_pool_desc_t *desc, ze_event_pool_handle_t handle);
void ht_ze_pool_destroying(ze_event_pool_handle_t handle);
void ht_ze_event_created(ze_event_pool_handle_t pool, ze_event_handle_t handle);
void ht_ze_counter_event_created(ze_event_counter_based_flags_t flags, ze_event_handle_t handle);

/* Before a call after which one of the program's events no longer has the times that it had. */
enum ht_ze_event_change {
    HT_ZE_RESET_APPENDED,
    HT_ZE_SIGNALLED, /* by the host */
    HT_ZE_RESET,
    HT_ZE_DESTROYED,
};
void ht_ze_event_changing(ze_event_handle_t handle, enum ht_ze_event_change change);

/* The program has found one of its events signalled: by a query, or by a wait. Both collect. */
void ht_ze_event_seen(ze_event_handle_t handle);
void ht_ze_event_awaited(ze_event_handle_t handle);

/* Before the append of a command that is not timed, such as a barrier, and signals an event. */
void ht_ze_signal_appending(ze_command_list_handle_t list, ze_event_handle_t handle);

/* Replaces the address of an extension's function with that of a stub. */
void ht_ze_wrap_address(const char *name, void **address);

/* Tells tools which device a new allocation is on. */
void ht_ze_allocated(ze_device_handle_t device);

#endif
