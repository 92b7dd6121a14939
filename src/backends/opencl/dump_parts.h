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

/* What the next command waits for: the program's list at first, and then `last`. */
struct ht_dump_chain {
    cl_command_queue queue;
    cl_uint count;
    const cl_event *waits;
    cl_event last;
};

/* One argument at one moment. */
struct ht_dump_snapshot {
    cl_event arrival;
    void *data;
    size_t size;
    cl_mem buffer; /* or an image, or an address in shared virtual memory */
    struct ht_dump_svm *svm;
    cl_uint argument;
    bool after;
};

/* Leaves `arrival` at 0 if there is an error, or if `buffer` is nothing that can be read. */
cl_int ht_dump_read(const struct ht_dump_chain *chain, struct ht_dump_snapshot *snapshot);
void ht_dump_release(const struct ht_dump_snapshot *snapshot);

/* A queue of ours, whose commands start when one at the end of the program's queue could. */
struct ht_dump_siding {
    cl_command_queue queue;
    cl_event reached;
};
bool ht_dump_siding_open(struct ht_dump_siding *siding, cl_command_queue queue);

/* The allocation around an address, or NULL. `size` is set to what is left from there on. */
struct ht_dump_svm *ht_dump_svm_hold(uintptr_t address, size_t *size);
void ht_dump_svm_release(struct ht_dump_svm *allocation);
cl_int ht_dump_svm_read(const struct ht_dump_chain *chain, struct ht_dump_snapshot *snapshot);
void ht_dump_svm_forked(void);

/* Whether this is a live buffer or image. */
bool ht_opencl_dump_is_object(cl_mem memory);

/* The buffer, image or address that is a kernel's argument, or 0. */
cl_mem ht_opencl_dump_buffer_at(cl_kernel kernel, cl_uint index);
cl_uint ht_opencl_dump_argument_count(cl_kernel kernel);

/* Lets `substitute` stand for `original`, which is retained for as long as the program holds it. */
bool ht_opencl_dump_substitute(cl_event substitute, cl_event original);

void ht_opencl_dump_objects_forked(void);

#endif
