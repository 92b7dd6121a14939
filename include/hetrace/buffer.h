/*
 * The buffered tracing service: a tool gets records of API calls and device work in batches, on a
 * background thread. Link with -lhetrace-buffer, and define hetrace_tool_initialize. Any thread may
 * call any function here, except where it says otherwise.
 */
#ifndef HETRACE_BUFFER_H
#define HETRACE_BUFFER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HETRACE_BUFFER_VERSION 2

typedef enum hetrace_status {
    HETRACE_SUCCESS = 0,
    HETRACE_ERROR_INVALID_ARGUMENT = 1,
    HETRACE_ERROR_OUT_OF_MEMORY = 2,
    HETRACE_ERROR_CONFIGURATION_LOCKED = 3, /* it can be done only in hetrace_tool_initialize */
    HETRACE_ERROR_CONTEXT_NOT_FOUND = 4,
    HETRACE_ERROR_BUFFER_NOT_FOUND = 5,
    HETRACE_ERROR_SERVICE_ALREADY_CONFIGURED = 6,
    HETRACE_ERROR_KIND_NOT_FOUND = 7,
    HETRACE_ERROR_OPERATION_NOT_FOUND = 8,
    HETRACE_ERROR_BUFFER_BUSY = 9, /* a buffer's callback cannot wait for a flush */
    HETRACE_ERROR_STACK_EMPTY = 10,
    HETRACE_ERROR_STACK_FULL = 11,
    HETRACE_ERROR_AGENT_NOT_FOUND = 12
} hetrace_status_t;

/* A later release may add kinds. The numbers stay. */
typedef enum hetrace_kind {
    /* Each of these gives a hetrace_api_record_t. An operation is a function. */
    HETRACE_KIND_OPENCL_API = 1,
    HETRACE_KIND_OPENMP_API = 2, /* calls into GCC's runtime */
    HETRACE_KIND_MPI_API = 3,
    HETRACE_KIND_CUDA_DRIVER_API = 4,
    HETRACE_KIND_CUDA_RUNTIME_API = 5,
    HETRACE_KIND_NCCL_API = 6,
    HETRACE_KIND_HIP_RUNTIME_API = 7,
    HETRACE_KIND_HIP_COMPILER_API = 8,
    HETRACE_KIND_HSA_CORE_API = 9,
    HETRACE_KIND_HSA_AMD_EXT_API = 10,
    HETRACE_KIND_HSA_IMAGE_EXT_API = 11,
    HETRACE_KIND_HSA_FINALIZE_EXT_API = 12,
    HETRACE_KIND_RCCL_API = 13,
    HETRACE_KIND_ROCDECODE_API = 14,
    HETRACE_KIND_ZE_API = 15,
    HETRACE_KIND_MARKER_API = 16,
    HETRACE_KIND_OMPT = 17, /* an operation is a construct; its arguments have the details */

    /* Each of these gives a hetrace_device_record_t. An operation is an API; for the last two, it
     * may also be a hetrace_direction_t. */
    HETRACE_KIND_KERNEL_DISPATCH = 18,
    HETRACE_KIND_MEMORY_COPY = 19, /* fills and maps too */
    HETRACE_KIND_PAGE_MIGRATION = 20,

    HETRACE_KIND_MEMORY_ALLOCATION = 21,         /* hetrace_memory_record_t: allocate, free */
    HETRACE_KIND_SCRATCH_MEMORY = 22,            /* the same: allocate, free, reclaim */
    HETRACE_KIND_RUNTIME_INITIALIZATION = 23,    /* hetrace_runtime_record_t; by API */
    HETRACE_KIND_CORRELATION_ID_RETIREMENT = 24, /* hetrace_record_t alone: retire */

    /* Each of these gives a hetrace_api_record_t. */
    HETRACE_KIND_MARKER_CONTROL_API = 25, /* pause, resume; the argument `thread` is 0 for all */
    HETRACE_KIND_MARKER_NAME_API = 26, /* an operation is what is named; the argument is its `id` */

    /* Each of these gives a hetrace_device_record_t. An operation is an API. */
    HETRACE_KIND_PAGE_FAULT = 27,
    HETRACE_KIND_QUEUE_EVICTION = 28, /* the driver held the process's queues off the device */
    HETRACE_KIND_PAGE_UNMAP = 29      /* the driver took pages out of the device's tables */
} hetrace_kind_t;

typedef enum hetrace_category { HETRACE_CATEGORY_TRACING = 1 } hetrace_category_t;

/* Operations are numbered from 0 within a kind, and differently in each release: use their names.
 */
typedef uint32_t hetrace_operation_t;

/*
 * These are operations of copies and migrations, with the same numbers in every release. A record's
 * operation is its direction in a context that chose it by direction alone, and else its API.
 */
typedef enum hetrace_direction {
    HETRACE_DIRECTION_NONE = 0, /* a fill or a map, or the runtime does not say */
    HETRACE_DIRECTION_HOST_TO_HOST = 1,
    HETRACE_DIRECTION_HOST_TO_DEVICE = 2,
    HETRACE_DIRECTION_DEVICE_TO_HOST = 3,
    HETRACE_DIRECTION_DEVICE_TO_DEVICE = 4
} hetrace_direction_t;

/* Where memory lies: a device, by the number that the record's API gives it, or one of these. */
typedef int32_t hetrace_agent_t;
#define HETRACE_AGENT_UNKNOWN (-1)
#define HETRACE_AGENT_HOST (-2)
#define HETRACE_AGENT_MANAGED (-3) /* the runtime moves it between the host and devices */

/* What the runtime does not tell is an empty string. */
typedef struct hetrace_agent_info {
    uint32_t size; /* of this struct, as the library knows it */
    const char *name, *uuid;
    const char *pci_address; /* as in "0000:3b:00.0" */
    const char *part;        /* of a sub-device: which part of the device it is */
} hetrace_agent_info_t;

typedef struct hetrace_correlation {
    uint64_t internal; /* of the call; 0 if no known call caused the work */
    uint64_t external; /* the top of the calling thread's stack in the context, or 0 */
} hetrace_correlation_t;

/* Every record starts with this. Records may grow at their ends. Times count from the Unix epoch.
 */
typedef struct hetrace_record {
    uint32_t size; /* of the whole record */
    uint16_t category;
    uint16_t kind;
    hetrace_operation_t operation;
    int32_t thread_id; /* of the call */
    hetrace_correlation_t correlation;
    uint64_t begin_ns, end_ns;
} hetrace_record_t;

/* One that is a number: a handle, an address, a size. A call's outputs follow its inputs. */
typedef struct hetrace_argument {
    const char *name;
    uint64_t value;
} hetrace_argument_t;

typedef struct hetrace_api_record {
    hetrace_record_t record;
    const char *name; /* the function's, or a marker's text */
    const hetrace_argument_t *arguments;
    uint32_t argument_count;
    uint32_t failed;
    int64_t result;
    uint64_t bytes; /* moved or allocated */
} hetrace_api_record_t;

#define HETRACE_FAULT_WRITE 1
#define HETRACE_FAULT_MIGRATED 2 /* the page was moved, and not just mapped */

/* A number that the runtime does not give, or that the kind does not have, is 0. */
typedef struct hetrace_device_record {
    hetrace_record_t record;
    const char *name; /* a kernel's own, not demangled; or such as "copy host to device" */
    uint32_t device;
    uint32_t grid[3], block[3]; /* in the API's own terms; 0 where it does not say */
    uint32_t reserved;
    uint64_t queue, shared_bytes, bytes;

    /* The rest is from version 2. */
    const char *api; /* such as "cuda" */

    /* Of a kernel. Both ids count from 1 in each process. */
    uint64_t dispatch_id;   /* its own, in the order in which kernels are reported */
    uint64_t kernel_id;     /* shared by an API's kernels of that name; 0 if it has no name */
    uint32_t private_bytes; /* of each thread: its private segment, or local memory */
    uint32_t registers;
    uint32_t cluster[3];

    /* Of work in a graph: the runtime's ids. */
    uint32_t graph;
    uint64_t node;

    /* Of a copy or a migration. In other records both agents are HETRACE_AGENT_UNKNOWN. */
    hetrace_agent_t source, destination;
    uint32_t direction; /* a hetrace_direction_t */

    /* Of a migration, a fault, an eviction or an unmap. */
    uint32_t flags;      /* HETRACE_FAULT_ */
    uint64_t address;    /* of the first page */
    const char *trigger; /* such as "prefetch" or "host fault"; empty if it is not known */
} hetrace_device_record_t;

#define HETRACE_SCRATCH_USE_ONCE 1  /* it serves one dispatch */
#define HETRACE_SCRATCH_ALTERNATE 2 /* the queue's second, smaller block */

typedef struct hetrace_memory_record {
    hetrace_record_t record;
    const char *name; /* of the function */
    uint64_t address; /* or the handle; for scratch memory, the queue */
    uint64_t bytes;   /* 0 for a free */

    /* The rest is from version 2. */
    const char *api;
    hetrace_agent_t agent;
    uint32_t flags; /* HETRACE_SCRATCH_ */
} hetrace_memory_record_t;

typedef struct hetrace_runtime_record {
    hetrace_record_t record;
    const char *path; /* of the runtime's library */

    /* The rest is from version 2. */
    uint32_t version[3];    /* the library's, as in libamdhip64.so.6.3.42134 */
    uint32_t version_parts; /* how many of the three its file's name gives */
    uint64_t instance;      /* how many copies of the library the process has called before */
} hetrace_runtime_record_t;

typedef uint64_t hetrace_context_t;
typedef uint64_t hetrace_buffer_t;

typedef enum hetrace_buffer_policy {
    HETRACE_BUFFER_LOSSLESS = 0, /* a thread that finds it full waits */
    HETRACE_BUFFER_DISCARD = 1   /* the record is dropped, and counted */
} hetrace_buffer_policy_t;

/*
 * The records, and all that they point at, last until it returns. `dropped` is the count so far.
 * API calls that it makes are not traced.
 */
typedef void (*hetrace_buffer_callback_t)(hetrace_buffer_t buffer,
                                          const hetrace_record_t *const *records, size_t count,
                                          uint64_t dropped, void *data);

typedef struct hetrace_tool {
    uint32_t size;    /* of this struct, as the library knows it */
    uint32_t version; /* the library's HETRACE_BUFFER_VERSION */
    /* For the tool to set: called at exit, once the last records are delivered. */
    void (*finalize)(void *data);
    void *data;
} hetrace_tool_t;

/* The tool defines this. It runs once, before `main`. Any result but 0 leaves the tool out. */
__attribute__((visibility("default"))) int hetrace_tool_initialize(hetrace_tool_t *tool);

/* These three work only within hetrace_tool_initialize. A new context is stopped. */
hetrace_status_t hetrace_context_create(hetrace_context_t *context);

/* The callback is called whenever `watermark` of the `size` bytes are in use. */
hetrace_status_t hetrace_buffer_create(size_t size, size_t watermark,
                                       hetrace_buffer_policy_t policy,
                                       hetrace_buffer_callback_t callback, void *data,
                                       hetrace_buffer_t *buffer);

/* Sends a kind's records to a buffer: those of the operations listed, or all if `count` is 0. */
hetrace_status_t hetrace_context_enable(hetrace_context_t context, hetrace_kind_t kind,
                                        const hetrace_operation_t *operations, size_t count,
                                        hetrace_buffer_t buffer);

/* A call that begins while a context is started gets all its records there, however late. */
hetrace_status_t hetrace_context_start(hetrace_context_t context);
hetrace_status_t hetrace_context_stop(hetrace_context_t context);
hetrace_status_t hetrace_context_is_started(hetrace_context_t context, int *is_started);

/* The calling thread's stack, 64 deep. `value` of a pop may be NULL. */
hetrace_status_t hetrace_external_id_push(hetrace_context_t context, uint64_t value);
hetrace_status_t hetrace_external_id_pop(hetrace_context_t context, uint64_t *value);

/* Returns once the callback has had every record that was in the buffer. */
hetrace_status_t hetrace_buffer_flush(hetrace_buffer_t buffer);

/*
 * Which hardware an API's device is. It is known before any record names the device, and `*info`
 * lasts as long as the process. OpenMP does not describe its devices.
 */
hetrace_status_t hetrace_agent_describe(const char *api, hetrace_agent_t agent,
                                        const hetrace_agent_info_t **info);

/* Names last as long as the process. */
const char *hetrace_status_name(hetrace_status_t status);
hetrace_status_t hetrace_kind_name(hetrace_kind_t kind, const char **name);
hetrace_status_t hetrace_operation_name(hetrace_kind_t kind, hetrace_operation_t operation,
                                        const char **name);
hetrace_status_t hetrace_operation_find(hetrace_kind_t kind, const char *name,
                                        hetrace_operation_t *operation);

/* Each goes on until `visit` returns other than 0. */
hetrace_status_t hetrace_kinds_iterate(int (*visit)(hetrace_kind_t kind, void *data), void *data);
hetrace_status_t hetrace_operations_iterate(hetrace_kind_t kind,
                                            int (*visit)(hetrace_kind_t kind,
                                                         hetrace_operation_t operation, void *data),
                                            void *data);

#ifdef __cplusplus
}
#endif

#endif
