/* Choosing the wrapper behind a stub, and handing out stubs for addresses. */
#include "capture/route.h"

#include "capture/forms.h"
#include "capture/fortran.h"
#include "capture/lent_stack.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "capture/scope.h"
#include "capture/tap.h"
#include "capture/unmodelled.h"
#include "generated/counts.h"
#include "session/text.h"

#include <string.h>

_Static_assert(sizeof(struct ht_route) == 1 << HT_ROUTE_SHIFT, "machine.S indexes the routes");
_Static_assert(offsetof(struct ht_route, real) == HT_ROUTE_REAL, "lazy.S reads this member");
_Static_assert(HT_THUNKS <= UINT16_MAX, "thunks are chained by their numbers");

struct ht_route ht_routes[HT_SYMBOLS + HT_THUNKS];
extern char ht_thunks[];

/* Generated: a hash table of the symbols' indices plus one. Its size is a power of two. */
extern const uint16_t ht_symbol_slots[];
extern const size_t ht_symbol_slot_count;

/* In lazy.S: jumps through the slot whose address is in the route's `real`. */
void ht_route_leave_to_loader(void);

/* The rest of what is known of each thunk's route. All is changed only under ht_with_modules. */
static struct thunk {
    const struct link_map *importer; /* of a lazy slot, which has a thunk of its own; else NULL */
    const char *version;
    void **slot, *unbound; /* the lazy slot, and what the loader had put in it */
    uint16_t next;         /* one more than the number of the symbol's next thunk, or 0 */
    bool imported;
    bool outside_modules; /* its function was made at run time, or is in another namespace */
} thunks[HT_THUNKS];
static uint16_t first_thunks[HT_SYMBOLS];
static size_t thunk_count;

#define THUNK_OF(route) (&thunks[(route) - (ht_routes + HT_SYMBOLS)])
#define ROUTE_OF(thunk) (&ht_routes[HT_SYMBOLS + ((thunk)-thunks)])
#define STUB_OF(thunk) (ht_thunks + ((thunk)-thunks) * HT_STUB_SIZE)

const struct ht_symbol *ht_symbol_find(const char *name)
{
    /*
     * Every import of every module is looked up, and most are C++'s members and templates, which no
     * API has. A plain C++ function's name goes on with a digit, and HIP has two of those.
     */
    if (name[0] == '_' && name[1] == 'Z' && name[2] > '9')
        return NULL;

    size_t mask = ht_symbol_slot_count - 1, slot = 5381;
    for (const char *c = name; *c; c++)
        slot = slot * 33 + (uint8_t)*c;
    for (; ht_symbol_slots[slot & mask]; slot++) {
        const struct ht_symbol *symbol = &ht_symbols[ht_symbol_slots[slot & mask] - 1];

        if (ht_compare(name, ht_symbol_name(symbol)) == 0)
            return symbol;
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

/* Whether a library that matches is `user`, or is needed by it. A `user` of NULL stands for any. */
static bool uses_library(const struct link_map *user, const char *pattern)
{
    HT_EACH_MODULE (library, ht_first_module()) {
        if (ht_list_matches(pattern, ht_elf_name(library)) &&
            (!user || user == library || ht_elf_needs(user, library)))
            return true;
    }
    return false;
}

bool ht_unit_accepts(unsigned unit, const struct link_map *module, const struct ht_symbol *symbol)
{
    const struct ht_unit_info *info = &ht_unit_infos[unit];

    if (!module || (info->reject[0] && ht_elf_symbol(module, info->reject)))
        return false;

    bool by_file = strchr(info->detect, '.');
    if (!info->detect[0] || (by_file ? uses_library(module, info->detect)
                                     : !!ht_find_among_needed(module, info->detect, NULL).address))
        return true;

    /* Another tool's interposer need not be linked to the runtime that it stands in front of. */
    return ht_module_came_with_program(module) && !ht_runtime_owns(symbol, module) &&
           (by_file ? uses_library(NULL, info->detect) : !!ht_find_next(info->detect).address);
}

/* Without its underscore a Fortran name may be anyone's: R's MPI package has an mpi_send in C. */
static bool is_namesake(const struct ht_symbol *symbol, const struct link_map *module)
{
    const char *name = ht_symbol_name(symbol);

    return symbol->kind == HT_SYMBOL_FORTRAN && name[strlen(name) - 1] != '_' &&
           !ht_runtime_owns(symbol, module);
}

static void choose_function(void *pointer)
{
    struct ht_route *route = pointer;
    const struct ht_symbol *symbol = route->symbol;
    const char *name = ht_symbol_name(&ht_symbols[symbol->primary]);
    const struct link_map *runtime = ht_module_at((uintptr_t)route->real, NULL);
    const struct ht_function *chosen = NULL;

    /* Wrappers pass whole registers on, so any unit's will do where none is the runtime's own. */
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const struct ht_function *function =
            symbol->apis >> ht_unit_infos[unit].api & 1 ? ht_unit_function(unit, name) : NULL;

        if (function && (!chosen || ht_unit_accepts(unit, runtime, symbol)))
            chosen = ht_function_form_in(function, runtime);
    }
    route->function = is_namesake(symbol, runtime) ? NULL : chosen;
}

/* If there is no such function, the loader gets the slot back, and ends the program its own way. */
static bool bind_lazy_slot(struct ht_route *route)
{
    const struct thunk *thunk = THUNK_OF(route);
    void *real = ht_scope_bind(thunk->importer, ht_symbol_name(route->symbol), thunk->version);

    if (!real)
        *thunk->slot = thunk->unbound;
    route->real = real ? real : (void *)thunk->slot;
    return real;
}

static void *choose_entry(struct ht_route *route)
{
    if (route < ht_routes + HT_SYMBOLS) {
        route->symbol = &ht_symbols[route - ht_routes];
        return ht_tools[route->symbol->primary];
    }
    if ((!route->real || route->real == THUNK_OF(route)->slot) && !bind_lazy_slot(route))
        return (void *)ht_route_leave_to_loader;
    if (ht_process_leaves_out(route->symbol->apis))
        return route->real;
    ht_with_modules(choose_function, route);
    if (!route->function)
        return route->real;
    return route->symbol->kind == HT_SYMBOL_FORTRAN ? ht_fortran_wrapper(route->function)
                                                    : route->function->wrapper;
}

void *ht_route_bind(const uintptr_t *arguments, struct ht_route *route)
{
    void *entry;

    (void)arguments;
    ht_process_start();
    ht_taps_start_transport();
    HT_KEEPING_ERRNO(ht_lent_stack_offer(); entry = choose_entry(route));
    route->entry = entry;
    return entry;
}

void ht_routes_unbind(void)
{
    for (struct thunk *thunk = thunks; thunk < thunks + thunk_count; thunk++) {
        struct ht_route *route = ROUTE_OF(thunk);
        const void *anchor = thunk->importer ? thunk->slot : route->real;

        route->entry = NULL;
        if (anchor && !thunk->outside_modules && !ht_module_at((uintptr_t)anchor, NULL)) {
            *thunk = (struct thunk){.next = thunk->next};
            route->real = NULL;
        }
    }
}

void *ht_route_export(const char *name)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        void *address = ht_elf_symbol(module, name);

        if (address && ht_module_is_ours(module))
            return address;
    }
    return NULL;
}

/*
 * All who have a function's address get one thunk, so that equal addresses stay equal. A `real` of
 * NULL asks for an unused thunk. Returns NULL once there are none.
 */
static struct thunk *thunk_for(const struct ht_symbol *symbol, void *real)
{
    uint16_t *first = &first_thunks[symbol - ht_symbols];
    struct thunk *unused = NULL;

    for (uint16_t link = *first; link; link = thunks[link - 1].next) {
        struct thunk *thunk = &thunks[link - 1];

        if (!thunk->importer && ROUTE_OF(thunk)->real == real)
            return thunk;
        if (!thunk->importer && !ROUTE_OF(thunk)->real)
            unused = thunk;
    }
    if (!unused && thunk_count == HT_THUNKS) {
        ht_warn("more than %d function addresses were asked for; later ones are not traced",
                HT_THUNKS);
        return NULL;
    }
    if (!unused) {
        unused = &thunks[thunk_count++];
        unused->next = *first;
        *first = (uint16_t)thunk_count;
    }
    ROUTE_OF(unused)->symbol = symbol;
    ROUTE_OF(unused)->real = real;
    return unused;
}

static struct thunk *wrapping(const struct ht_symbol *symbol, void *real)
{
    const struct link_map *module = ht_module_at((uintptr_t)real, NULL);

    /* What stands in front of us, if it is a wrapper, calls on through us. */
    if (module && (!ht_module_is_behind_us(module) || ht_module_is_ours(module)))
        return NULL;

    struct thunk *thunk = thunk_for(symbol, real);
    if (thunk)
        thunk->outside_modules = !module;
    return thunk;
}

void *ht_route_import(const struct ht_symbol *symbol, void *real)
{
    struct thunk *thunk = wrapping(symbol, real);

    if (!thunk)
        return real;
    thunk->imported = true;
    return STUB_OF(thunk);
}

void *ht_route_import_lazily(const struct ht_symbol *symbol, const struct link_map *module,
                             const struct ht_import *import)
{
    struct thunk *thunk = thunk_for(symbol, NULL);

    if (!thunk)
        return *import->word;
    thunk->importer = module;
    thunk->version = ht_elf_import_version(module, import);
    thunk->slot = import->word;
    thunk->unbound = *import->word;
    thunk->imported = true;
    return STUB_OF(thunk);
}

bool ht_route_is_imported(const struct ht_route *route)
{
    return THUNK_OF(route)->imported;
}

const void *ht_route_unwrap(const void *address)
{
    uintptr_t number = ((uintptr_t)address - (uintptr_t)ht_thunks) / HT_STUB_SIZE;

    return number < HT_THUNKS ? ht_routes[HT_SYMBOLS + number].real : address;
}

struct request {
    const struct ht_symbol *symbol;
    void *address;
};

static void wrap(void *pointer)
{
    struct request *request = pointer;
    const struct thunk *thunk = wrapping(request->symbol, request->address);

    if (thunk)
        request->address = STUB_OF(thunk);
}

void *ht_route_wrap(const char *name, void *real)
{
    struct request request = {real ? ht_symbol_find(name) : NULL, real};

    if (!request.symbol)
        return ht_unmodelled_wrap(name, UINT64_MAX, real);
    if (request.symbol->kind != HT_SYMBOL_TOOL && ht_process_traces(request.symbol->apis))
        ht_with_modules(wrap, &request);
    return request.address;
}
