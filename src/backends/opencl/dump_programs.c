/* --dump sources: what programs are made from, and the logs and binaries of their builds. */
#include "backends/opencl/dump_parts.h"

struct notice {
    void (*notify)(cl_program program, void *user_data);
    void *user_data;
};

static bool is_wanted(cl_program program)
{
    return ht_process.config.dump_sources && program &&
           atomic_load_explicit(ht_process.tracing, memory_order_relaxed) & 1;
}

static void keep(cl_program program, cl_device_id device, const char *content, const char *ending,
                 const void *data, size_t size)
{
    struct ht_dump_file file;

    ht_dump_file_open(&file, ending);
    ht_dump_file_add(&file, data, size);
    if (ht_dump_file_close(&file))
        ht_opencl_emit_dump_program(file.name, file.size, program, content, device);
}

void ht_opencl_dump_source(cl_program program, cl_uint count, const char *const *strings,
                           const size_t *lengths)
{
    struct ht_dump_file file;

    if (!is_wanted(program))
        return;
    ht_dump_file_open(&file, "source.cl");
    for (cl_uint i = 0; i < count; i++)
        ht_dump_file_add(&file, strings[i],
                         lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
    if (ht_dump_file_close(&file))
        ht_opencl_emit_dump_program(file.name, file.size, program, "source", 0);
}

void ht_opencl_dump_il(cl_program program, const void *il, size_t size)
{
    if (is_wanted(program))
        keep(program, 0, "il", "il.spv", il, size);
}

void ht_opencl_dump_binaries(cl_program program, cl_uint count, const cl_device_id *devices,
                             const size_t *sizes, const uint8_t *const *binaries)
{
    for (cl_uint i = 0; i < count && is_wanted(program); i++)
        keep(program, devices[i], "given_binary", "given.bin", binaries[i], sizes[i]);
}

static void *room_for(size_t size)
{
    void *room = size ? ht_map_memory(size) : NULL;

    if (size && !room)
        ht_warn("some dumps are missing: %s", strerror(ENOMEM));
    return room;
}

static cl_int status_of(cl_program program, cl_device_id device)
{
    cl_int status = CL_BUILD_NONE;

    ht_opencl_real.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS, sizeof status,
                                         &status, NULL);
    return status;
}

static void keep_log(cl_program program, cl_device_id device)
{
    size_t size = 0;

    ht_opencl_real.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);

    char *log = room_for(size);
    if (!log)
        return;
    ht_opencl_real.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    if (log[0])
        keep(program, device, "build_log", "build.log", log, strnlen(log, size));
    ht_unmap(log, size);
}

/* Every device gets room, as not every runtime skips a null pointer as the specification says. */
static void keep_binaries(cl_program program, cl_uint count, const cl_device_id *devices)
{
    size_t sizes[count];
    void *binaries[count];
    bool ready = true;

    if (ht_opencl_real.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes,
                                        NULL) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count; i++) {
        binaries[i] = room_for(sizes[i]);
        ready &= binaries[i] || !sizes[i];
    }
    ready = ready && ht_opencl_real.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries,
                                                     binaries, NULL) == CL_SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        if (ready && binaries[i])
            keep(program, devices[i], "built_binary", "built.bin", binaries[i], sizes[i]);
        if (binaries[i])
            ht_unmap(binaries[i], sizes[i]);
    }
}

static void keep_build(cl_program program)
{
    cl_uint count = 0;
    bool built = false;

    if (!is_wanted(program) || !ht_opencl_usable())
        return;
    ht_opencl_real.clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    if (!count)
        return;

    cl_device_id devices[count];
    if (ht_opencl_real.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices,
                                        NULL) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count; i++) {
        keep_log(program, devices[i]);
        built |= status_of(program, devices[i]) == CL_BUILD_SUCCESS;
    }
    if (built)
        keep_binaries(program, count, devices);
}

void ht_opencl_dump_built(cl_program program, cl_int result)
{
    /* After any other error no compiler has run, and the handle may not even be a program. */
    if (result == CL_SUCCESS || result == CL_BUILD_PROGRAM_FAILURE ||
        result == CL_COMPILE_PROGRAM_FAILURE || result == CL_INVALID_BUILD_OPTIONS ||
        result == CL_INVALID_COMPILER_OPTIONS)
        keep_build(program);
}

static void notified(cl_program program, void *context)
{
    const struct notice *notice = context;

    HT_KEEPING_ERRNO(keep_build(program));
    notice->notify(program, notice->user_data);
}

void ht_opencl_dump_on_notify(uintptr_t *notify, void **user_data)
{
    struct notice *notice =
        ht_process.config.dump_sources && *notify ? ht_keep(sizeof *notice) : NULL;

    if (!notice)
        return;
    *notice = (struct notice){(void (*)(cl_program, void *))(*notify), *user_data};
    *notify = (uintptr_t)notified;
    *user_data = notice;
}
