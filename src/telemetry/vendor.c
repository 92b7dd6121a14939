/* Loading a vendor's library, past the capture core's own dlopen and dlsym. */
#include "capture/modules.h"
#include "session/text.h"
#include "telemetry/source.h"

#include <dlfcn.h>
#include <string.h>

void *ht_vendor_open(const char *library)
{
    void *handle = HT_NEXT(dlopen)(library, RTLD_LAZY | RTLD_LOCAL);
    const char *why = handle ? NULL : dlerror();

    /* The loader names a file that it found by its path, and a missing dependency by that name. */
    if (why && !ht_starts_with(why, library))
        ht_warn("no telemetry from %s: %s", library, why);
    return handle;
}

void *ht_vendor_function(void *library, const char *name)
{
    return HT_NEXT(dlsym)(library, name);
}

bool ht_vendor_bind(void *library, const char *title, const char *const *names, size_t count,
                    void *functions)
{
    for (size_t i = 0; i < count; i++) {
        void *function = ht_vendor_function(library, names[i]);

        if (!function) {
            ht_warn("no telemetry from %s: it lacks %s", title, names[i]);
            return false;
        }
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}
