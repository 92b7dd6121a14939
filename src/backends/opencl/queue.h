/* What is remembered of each command queue. Records are never freed: a reused handle reuses one. */
#ifndef HT_BACKENDS_OPENCL_QUEUE_H
#define HT_BACKENDS_OPENCL_QUEUE_H

#include "backends/opencl/parts.h"
#include "capture/backlog.h"
#include "capture/device.h"

#define HT_OPENCL_PROPERTIES 32

struct ht_opencl_device {
    uint32_t number;
    struct ht_device_clock clock;
    cl_device_id root; /* the whole device that it is part of, or itself */
    uint32_t root_number;
    struct ht_opencl_part part;
    void *_Atomic allocation_query; /* clGetMemAllocInfoINTEL, once a copy has needed it */
    _Atomic bool described;
};

struct ht_opencl_queue {
    cl_command_queue handle;
    struct ht_opencl_device *device;
    bool timed;
    bool refused; /* the runtime would not profile it, so its work is lost */
    bool forced;  /* profiling is on because we asked, and the program did not */
    bool out_of_order;

    /* The list that the program gave, when ours differs. `listed` is false if it gave bits. */
    bool listed;
    size_t property_count;
    cl_queue_properties properties[HT_OPENCL_PROPERTIES];

    struct ht_backlog backlog;
    struct ht_opencl_queue *next;
};

struct ht_opencl_queue *ht_opencl_queue_find(cl_command_queue handle);
struct ht_opencl_queue *ht_opencl_queue_of(cl_event event);
struct ht_opencl_queue *ht_opencl_queues(void);
void ht_opencl_queues_forked(void);

/* ht_opencl_collect, from code that may be on a small stack. It keeps errno. */
void ht_opencl_collect_in_query(void);

/* A lasting copy, the same for equal names. NULL if memory has run out. */
const char *ht_opencl_kernel_name(cl_kernel kernel);

/* Whether the runtime has every function that timing needs. */
bool ht_opencl_usable(void);

/*
 * The device's record. Its number is its place among all platforms' devices, as clinfo lists them.
 * Sub-devices come after those, in the order in which they were made.
 */
struct ht_opencl_device *ht_opencl_device(cl_device_id handle);
void ht_opencl_devices_forked(void);

#endif
