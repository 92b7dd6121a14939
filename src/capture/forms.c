/* Choosing between the two forms of a function. */
#include "capture/forms.h"

#include "capture/modules.h"
#include "session/text.h"

const struct ht_function *ht_function_older_form(const struct ht_function *function)
{
    const struct ht_unit *unit = ht_units[function->unit];
    const struct ht_function *next = function + 1;

    if (next < unit->functions + unit->function_count &&
        ht_compare(next->name, function->name) == 0)
        return next;
    return function;
}

const struct ht_function *ht_function_form_in(const struct ht_function *function,
                                              const struct link_map *runtime)
{
    const struct ht_function *older = ht_function_older_form(function);

    if (older == function)
        return function;

    /* Another tool's interposer passes the call on to the next library that has the function. */
    while (runtime &&
           !ht_list_matches(ht_unit_infos[function->unit].internal, ht_elf_name(runtime)))
        runtime = ht_find_from(runtime->l_next, function->name).module;
    return !runtime || ht_elf_symbol(runtime, ht_newer_symbols[function->unit]) ? function : older;
}
