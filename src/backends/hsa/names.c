/* Kernels' names, noted as each executable is frozen, since a packet has only an address. */
#include "backends/hsa/runtime.h"
#include "capture/table.h"

#define DESCRIPTOR ".kd"

static struct ht_table names;

static const char *read_name(struct hsa_executable_symbol_t symbol)
{
    char small[512] = "";
    uint32_t length = 0;
    size_t ending = strlen(DESCRIPTOR);
    const char *kept = NULL;

    ht_hsa_real.hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH,
                                               &length);

    /* The runtime writes no NUL. */
    char *name = length < sizeof small ? small : ht_map_memory((size_t)length + 1);
    if (length && name &&
        !ht_hsa_real.hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME,
                                                    name)) {
        if (length > ending && strcmp(name + length - ending, DESCRIPTOR) == 0)
            name[length - ending] = '\0';
        kept = ht_keep_string(name);
    }
    if (name && name != small)
        ht_unmap(name, (size_t)length + 1);
    return kept;
}

static hsa_status_t note_symbol(struct hsa_executable_t executable,
                                struct hsa_executable_symbol_t symbol, void *unused)
{
    hsa_symbol_kind_t kind;
    uint64_t object;

    (void)executable, (void)unused;

    /* This replaces the name of any destroyed kernel that had the address. */
    if (!ht_hsa_real.hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE,
                                                    &kind) &&
        kind == HSA_SYMBOL_KIND_KERNEL &&
        !ht_hsa_real.hsa_executable_symbol_get_info(
            symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object))
        ht_table_put(&names, object, (uintptr_t)read_name(symbol));
    return HSA_STATUS_SUCCESS;
}

void ht_hsa_name_kernels(bool ok, struct hsa_executable_t executable)
{
    if (ok && ht_hsa_times_device())
        ht_hsa_real.hsa_executable_iterate_symbols(executable, (uintptr_t)note_symbol, NULL);
}

const char *ht_hsa_kernel_name(uint64_t kernel_object)
{
    const char *name = (const char *)ht_table_get(&names, kernel_object);

    return name ? name : "unnamed kernel";
}

void ht_hsa_names_forked(void)
{
    names = (struct ht_table){0};
}
