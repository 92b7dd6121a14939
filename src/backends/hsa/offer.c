/* Naming our tool library in the variables that the runtime reads as it starts. */
#include "backends/hsa/runtime.h"
#include "capture/modules.h"
#include "session/text.h"

#include <stdio.h>
#include <stdlib.h>

#define TOOL "libhetrace-hsa-tool.so"

static _Atomic bool asked, called;

static bool wanted(void)
{
    const char *value = getenv("HETRACE_HSA_TIMING");

    /* Remembered, since the program may clear its environment. */
    if (value && ht_compare(value, "1") == 0)
        asked = true;
    return asked && ht_process_traces_unit(HT_UNIT_hsa) && ht_process.config.device;
}

/* The tool lies in a folder beside libhetrace.so. */
static void find_tool(void *path)
{
    const char *self = ht_module_at((uintptr_t)find_tool, NULL)->l_name;
    int folder = (int)(ht_base_name(self) - self);

    ht_path(path, "%.*shetrace/" TOOL, folder, self);
}

/* The constructor does this first, so that setenv seldom runs once there are threads. */
__attribute__((constructor)) void ht_hsa_offer_tool(void)
{
    if (!wanted())
        return;

    const char *theirs = getenv("HSA_TOOLS_LIB");
    char path[PATH_MAX], list[2 * PATH_MAX];

    if (!theirs || !strstr(theirs, TOOL)) {
        ht_with_modules(find_tool, path);

        /* Spaces part the list. Ours comes last, so that it sees packets as the program wrote them.
         */
        bool alone = !theirs || !theirs[0];
        int size =
            snprintf(list, sizeof list, "%s%s%s", alone ? "" : theirs, alone ? "" : " ", path);
        if (size < (int)sizeof list && !strpbrk(path, " \"\\"))
            HT_NEXT(setenv)("HSA_TOOLS_LIB", list, 1);
    }

    /* The runtime otherwise skips the list when a rocprofiler tool is present (runtime.cpp,
     * LoadTools). Unlike HSA_TOOLS_DISABLE_REGISTER, this leaves that tool working. */
    HT_NEXT(setenv)("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1", 0);
}

bool ht_hsa_accept_load(void)
{
    called = true;
    return wanted();
}

void ht_hsa_initialized(bool ok)
{
    static _Atomic bool registered;

    if (ok && !called && wanted())
        ht_warn("the HSA runtime did not load " TOOL ", so its device work is not timed");
    if (ok && ht_hsa_times_device() && !atomic_exchange(&registered, true))
        ht_process_drain_at_exit();
}
