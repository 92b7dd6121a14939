/*
 * The library that HSA loads as a tool. It stands alone because a preloaded OnLoad would take the
 * place of any function of that name in the program's own libraries.
 */
#include "backends/hsa/entry/entry.h"

/* A child may inherit HSA_TOOLS_LIB without the tracer. */
#pragma weak hetrace_private_hsa_load
#pragma weak hetrace_private_hsa_unload

HT_EXPORT bool OnLoad(void *tables, uint64_t version, uint64_t failures, const char *const *failed)
{
    (void)version, (void)failures, (void)failed;
    return hetrace_private_hsa_load && hetrace_private_hsa_load(tables);
}

HT_EXPORT void OnUnload(void)
{
    hetrace_private_hsa_unload();
}
