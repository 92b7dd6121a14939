/*
 * The stand-in's executables. A code object is one kernel's name, and there is room for one
 * executable at a time, so each kernel has the address of the last.
 */
#include "standin.h"

enum { KERNEL = 1, VARIABLE };

static const char *name;
static size_t name_length;
static bool frozen;

hsa_status_t hsa_code_object_reader_create_from_memory(const void *code, size_t size,
                                                       hsa_code_object_reader_t *reader)
{
    name = code;
    name_length = size;
    frozen = false;
    reader->handle = 1;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t executable, const char *options)
{
    (void)options;
    frozen = executable.handle;
    return frozen ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_EXECUTABLE;
}

hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t executable,
    hsa_status_t (*callback)(hsa_executable_t, hsa_executable_symbol_t, void *), void *data)
{
    hsa_status_t status = callback(executable, (hsa_executable_symbol_t){KERNEL}, data);

    return status ? status : callback(executable, (hsa_executable_symbol_t){VARIABLE}, data);
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                                            hsa_executable_symbol_info_t attribute, void *value)
{
    if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_TYPE) {
        *(hsa_symbol_kind_t *)value =
            symbol.handle == KERNEL ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE;
        return HSA_STATUS_SUCCESS;
    }
    REQUIRE(symbol.handle == KERNEL && frozen);
    if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH)
        *(uint32_t *)value = (uint32_t)name_length;
    else if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_NAME)
        memcpy(value, name, name_length);
    else if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
        *(uint64_t *)value = 0x7000;
    else
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return HSA_STATUS_SUCCESS;
}
