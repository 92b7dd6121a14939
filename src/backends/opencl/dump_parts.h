/* What the files of --dump share. */
#ifndef HT_BACKENDS_OPENCL_DUMP_PARTS_H
#define HT_BACKENDS_OPENCL_DUMP_PARTS_H

#include "backends/opencl/dump.h"
#include "backends/opencl/queue.h"

/* A new file in the trace. The first error sticks, and closing reports it. */
struct ht_dump_file {
    char name[96]; /* relative to the host's folder */
    int fd, error;
    uint64_t size;
};

/* `ending` ends the file's name, and is never the program's text. */
void ht_dump_file_open(struct ht_dump_file *file, const char *ending);
void ht_dump_file_add(struct ht_dump_file *file, const void *data, size_t size);

/* Returns true if the file is whole. Otherwise it is removed, with a warning. */
bool ht_dump_file_close(struct ht_dump_file *file);

/* The live buffer that is a kernel's argument, or 0. */
cl_mem ht_opencl_dump_buffer_at(cl_kernel kernel, cl_uint index);
cl_uint ht_opencl_dump_argument_count(cl_kernel kernel);

/* Lets `substitute` stand for `original`, which is retained for as long as the program holds it. */
bool ht_opencl_dump_substitute(cl_event substitute, cl_event original);

void ht_opencl_dump_objects_forked(void);

#endif
