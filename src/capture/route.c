/* Choosing the wrapper behind a stub, and handing out stubs for addresses. */
#include "capture/route.h"

#include "capture/fortran.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "capture/tap.h"
#include "generated/counts.h"
#include "session/text.h"

_Static_assert(sizeof(struct ht_route) == 1 << HT_ROUTE_SHIFT, "machine.S indexes the routes");

struct ht_route ht_routes[HT_SYMBOLS + HT_THUNKS];
extern char ht_thunks[];

/* Changed only under ht_with_modules. */
static size_t thunk_count;

const struct ht_symbol *ht_symbol_find(const char *name)
{
    for (size_t low = 0, high = HT_SYMBOLS; low < high;) {
        size_t middle = (low + high) / 2;
        int order = ht_compare(name, ht_symbol_name(&ht_symbols[middle]));

        if (order == 0)
            return &ht_symbols[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

bool ht_runtime_owns(const struct ht_symbol *symbol, const struct link_map *module)
{
    for (unsigned unit = 0; module && unit < ht_unit_count; unit++) {
        if (symbol->apis >> ht_unit_infos[unit].api & 1 &&
            ht_list_matches(ht_unit_infos[unit].internal, ht_elf_name(module)))
            return true;
    }
    return false;
}

bool ht_unit_accepts(unsigned unit, const struct link_map *module, const struct ht_symbol *symbol)
{
    const struct ht_unit_info *info = &ht_unit_infos[unit];

    if (!module || (info->reject[0] && ht_elf_symbol(module, info->reject)))
        return false;
    if (!info->detect[0] || ht_find_in_scope(module, info->detect).address)
        return true;

    /* Another tool's interposer need not be linked to the runtime that it stands in front of. */
    return ht_module_came_with_program(module) && !ht_runtime_owns(symbol, module) &&
           ht_find_next(info->detect).address;
}

static void choose_function(void *pointer)
{
    struct ht_route *route = pointer;
    const struct ht_symbol *symbol = route->symbol;
    const char *name = ht_symbol_name(&ht_symbols[symbol->primary]);
    const struct link_map *runtime = route->real ? ht_module_at((uintptr_t)route->real, NULL)
                                                 : ht_find_next(ht_symbol_name(symbol)).module;
    const struct ht_function *chosen = NULL;

    /* Wrappers pass whole registers on, so any unit's will do where none is the runtime's own. */
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const struct ht_function *function =
            symbol->apis >> ht_unit_infos[unit].api & 1 ? ht_unit_function(unit, name) : NULL;

        if (function && (!chosen || ht_unit_accepts(unit, runtime, symbol)))
            chosen = function;
    }
    route->function = chosen;
}

void *ht_route_bind(const uintptr_t *arguments, struct ht_route *route)
{
    void *entry;

    (void)arguments;
    ht_process_start();
    ht_taps_start_transport();
    if (route < ht_routes + HT_SYMBOLS)
        route->symbol = &ht_symbols[route - ht_routes];
    if (route->symbol->kind == HT_SYMBOL_TOOL) {
        entry = ht_tools[route->symbol->primary];
    } else {
        ht_with_modules(choose_function, route);
        entry = route->symbol->kind == HT_SYMBOL_FORTRAN ? ht_fortran_wrapper(route->function)
                                                         : route->function->wrapper;
    }
    route->entry = entry;
    return entry;
}

void ht_routes_unbind(void)
{
    for (size_t i = 0; i < HT_SYMBOLS + thunk_count; i++) {
        if (ht_routes[i].entry)
            ht_routes[i].entry = NULL;
    }
}

struct request {
    const struct ht_symbol *symbol;
    void *address;
};

void *ht_route_export(const char *name)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        void *address = ht_module_is_ours(module) ? ht_elf_symbol(module, name) : NULL;

        if (address)
            return address;
    }
    return NULL;
}

static void wrap(void *pointer)
{
    struct request *request = pointer;
    const char *name = ht_symbol_name(request->symbol);
    const struct link_map *module = ht_module_at((uintptr_t)request->address, NULL);
    struct ht_definition next = ht_find_next(name);
    struct ht_route *thunks = ht_routes + HT_SYMBOLS;
    size_t i = 0;

    /* What stands in front of us, if it is a wrapper, calls on through us. */
    if (module && !ht_module_is_behind_us(module))
        return;

    /* Where the program's own `&function` would have been equal to this address, it still is. */
    if (next.address == request->address && ht_module_came_with_program(next.module) &&
        ht_route_export(name)) {
        request->address = ht_route_export(name);
        return;
    }

    while (i < thunk_count &&
           (thunks[i].symbol != request->symbol || thunks[i].real != request->address))
        i++;
    if (i == HT_THUNKS) {
        ht_warn("more than %d function addresses were asked for; later ones are not traced",
                HT_THUNKS);
        return;
    }
    thunks[i].symbol = request->symbol;
    thunks[i].real = request->address;
    thunk_count += i == thunk_count;
    request->address = ht_thunks + i * HT_STUB_SIZE;
}

void *ht_route_wrap(const char *name, void *real)
{
    struct request request = {real ? ht_symbol_find(name) : NULL, real};

    if (request.symbol && request.symbol->kind != HT_SYMBOL_TOOL &&
        ht_process_traces(request.symbol->apis))
        ht_with_modules(wrap, &request);
    return request.address;
}
