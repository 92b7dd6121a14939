/*
 * NVTX and ITT load the library that a variable names. Answering for those variables here, when
 * they are not set, leaves the program's environment as it is.
 */
#include "backends/marker/marker.h"
#include "capture/modules.h"
#include "session/text.h"

#include <stdlib.h>

static void find_ourselves(void *path)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        if (ht_module_is_ours(module) && ht_elf_symbol(module, "InitializeInjectionNvtx2"))
            *(char **)path = module->l_name;
    }
}

static char *or_ours(const char *name, char *value)
{
    char *path = NULL;

    if (!value &&
        (ht_compare(name, "NVTX_INJECTION64_PATH") == 0 ||
         ht_compare(name, "INTEL_LIBITTNOTIFY64") == 0) &&
        ht_process_traces_unit(HT_UNIT_marker))
        ht_with_modules(find_ourselves, &path);
    return value ? value : path;
}

HT_EXPORT char *getenv(const char *name)
{
    return or_ours(name, HT_NEXT(getenv)(name));
}

HT_EXPORT char *secure_getenv(const char *name)
{
    return or_ours(name, HT_NEXT(secure_getenv)(name));
}
