/* How the stand-in driver tells the stand-in CUPTI what it does. */
#ifndef TESTS_GPU_CUDA_TOOL_H
#define TESTS_GPU_CUDA_TOOL_H

#include "device.h"

#include <stddef.h>

struct operation {
    const char *kernel; /* NULL for a copy or a fill */
    unsigned grid, block, shared;
    int copy_kind; /* a CUpti_ActivityMemcpyKind; 0 for a fill, and -1 for a page migration */
    size_t bytes;
    struct span span;

    unsigned long long address; /* of a migration */
    unsigned cluster;
    bool pinned;
    int peer;        /* 1 + the device that a copy goes to, if that is another */
    unsigned branch; /* of a graph's node; 0 is the stream of the launch */
    unsigned graph, node, device, stream;
};

extern struct tool {
    void (*driver_call)(const char *name);
    void (*runtime_call)(const char *name, const void *arguments, void *result);
    void (*operation)(const struct operation *operation);
} stand_in_tool;

/* The number that tools know a stream by. */
unsigned stand_in_stream_id(void *stream);

#endif
