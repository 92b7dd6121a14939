/* Counting the copies of each runtime's library that the process has called. */
#include "capture/runtime_uses.h"

#include "capture/modules.h"
#include "capture/process.h"
#include "capture/unit.h"
#include "session/text.h"

static struct uses {
    uint32_t process; /* a forked child starts again */
    uint32_t count;
    char stem[32];          /* such as "libcudart" */
    uintptr_t functions[8]; /* one in each copy that is still loaded, or 0 */
} uses_by_unit[HT_MAX_UNITS];

/* Python's wheels rename a library, as in libcudart-d0da41ae.so.12. */
static void take_stem(const struct link_map *module, char *stem, size_t size)
{
    const char *name = module ? ht_base_name(module->l_name) : "";
    size_t length = 0;

    for (; length < size - 1 && name[length] && name[length] != '.' && name[length] != '-';
         length++)
        stem[length] = name[length];
    stem[length] = '\0';
}

bool ht_runtime_use_is_new(unsigned unit, uintptr_t function, uint32_t *instance)
{
    struct uses *uses = &uses_by_unit[unit];
    const struct link_map *module = ht_module_at(function, NULL);
    uint32_t process = ht_process_number(&(bool){false});
    uintptr_t *vacant = NULL;
    char stem[sizeof uses->stem];

    take_stem(module, stem, sizeof stem);
    if (uses->process != process || !uses->count) {
        *uses = (struct uses){.process = process};
        take_stem(module, uses->stem, sizeof uses->stem);
    }
    if (ht_compare(stem, uses->stem) != 0)
        return false;
    for (size_t i = 0; i < HT_COUNT(uses->functions); i++) {
        if (!uses->functions[i])
            vacant = &uses->functions[i];
        else if (ht_module_at(uses->functions[i], NULL) == module)
            return false;
    }
    if (!vacant)
        return false;
    *vacant = function;
    *instance = uses->count++;
    return true;
}

void ht_runtime_uses_forget(void)
{
    for (struct uses *uses = uses_by_unit; uses < uses_by_unit + ht_unit_count; uses++) {
        for (size_t i = 0; i < HT_COUNT(uses->functions); i++) {
            if (uses->functions[i] && !ht_module_at(uses->functions[i], NULL))
                uses->functions[i] = 0;
        }
    }
}
