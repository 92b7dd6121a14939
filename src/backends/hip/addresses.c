/* The addresses that hipGetProcAddress and hipGetDriverEntryPoint hand out. */
#include "backends/hip/hip.h"
#include "capture/modules.h"
#include "capture/unmodelled.h"

#include <stdio.h>

struct look_up {
    const char *asked;
    void *address;
    char found[128]; /* empty if the runtime exports the address under no name that we tried */
};

/* The flags and the version choose among the forms of a function (hip_device_runtime.cpp). */
static void find_form(void *pointer)
{
    static const char *const endings[] = {"", "_spt", "R0600", "R0000", "_v2", "_v2_spt"};
    struct look_up *look_up = pointer;
    const struct link_map *module = ht_module_at((uintptr_t)look_up->address, NULL);

    for (size_t i = 0; module && i < HT_COUNT(endings); i++) {
        snprintf(look_up->found, sizeof look_up->found, "%s%s", look_up->asked, endings[i]);
        if (ht_elf_symbol(module, look_up->found) == look_up->address)
            return;
    }
    look_up->found[0] = '\0';
}

void ht_hip_wrap_address(const char *name, void **address)
{
    struct look_up look_up = {name, *address, ""};

    ht_with_modules(find_form, &look_up);
    *address = look_up.found[0] ? ht_route_wrap(look_up.found, *address)
                                : ht_unmodelled_wrap(name, UINT64_MAX, *address);
}
