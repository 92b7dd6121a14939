/* cuGetProcAddress takes a name with no suffix. Its version and flags choose the form. */
#include "backends/cuda/cuda.h"
#include "capture/unmodelled.h"

#include <stdio.h>

#define LATEST_FORM 9

/* A runtime looks the driver's functions up at its start. Only CUDA 13's asks for forms of 13. */
static _Atomic bool asked_for_newer;

bool ht_cuda_runtime_is_older(void)
{
    return !asked_for_newer;
}

static const struct ht_function *find(const char *name, const char *suffix)
{
    char spelled[160];

    snprintf(spelled, sizeof spelled, "%.128s%s", name, suffix);
    return ht_unit_function(HT_UNIT_cuda, spelled);
}

static const struct ht_function *form_for(const char *name, int version, uint64_t flags)
{
    const struct ht_function *chosen = NULL;

    for (int form = 1; form <= LATEST_FORM; form++) {
        const struct ht_function *function =
            find(name, form == 1 ? "" : (char[]){'_', 'v', (char)('0' + form), '\0'});

        if (function && (int)function->since <= version)
            chosen = function;
    }
    if (chosen && flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
        const struct ht_function *per_thread = find(chosen->name, "_ptsz");

        per_thread = per_thread ? per_thread : find(chosen->name, "_ptds");
        return per_thread ? per_thread : chosen;
    }
    return chosen;
}

void ht_cuda_wrap_address(void *look_up, const char *name, void **address, int version,
                          uint64_t flags)
{
    CUresult (*ask)(const char *, void **, int, uint64_t, void *) = look_up;
    const struct ht_function *function = *address ? form_for(name, version, flags) : NULL;
    void *known = *address;

    if (version / 1000 >= CUDA_VERSION / 1000)
        asked_for_newer = true;

    /* A later version may mean a later form, whose parameters we do not know. */
    if (function && version > CUDA_VERSION &&
        ask(name, &known, CUDA_VERSION, flags, NULL) != CUDA_SUCCESS)
        known = NULL;
    if (function && known == *address) {
        *address = ht_route_wrap(function->name, *address);
    } else if (*address) {
        char form[96];

        snprintf(form, sizeof form, function ? "%.64s of CUDA %d.%d" : "%.90s", name,
                 version / 1000, version % 1000 / 10);
        *address = ht_unmodelled_wrap(form, UINT64_MAX, *address);
    }
}
