/*
 * A route is one way into a runtime's function: the stub that stands in the place of its address,
 * in a module's imports or in what dlsym answers. Only the entry points of tools are exported.
 * Its stub jumps to the wrapper with the route in the last floating-point argument register, which
 * no traced function uses. So one wrapper serves every route, with no state in between that a
 * signal handler could disturb.
 */
#ifndef HT_CAPTURE_ROUTE_H
#define HT_CAPTURE_ROUTE_H

#include "capture/stub.h"
#include "capture/unit.h"

struct ht_import;

enum ht_symbol_kind {
    HT_SYMBOL_PRIMARY, /* MPI_Send */
    HT_SYMBOL_ALIAS,   /* PMPI_Send */
    HT_SYMBOL_FORTRAN, /* mpi_send_ */
    HT_SYMBOL_TOOL,    /* ompt_start_tool: a runtime looks for it, and a back end defines it */
};

struct ht_symbol {
    uint32_t name;    /* an offset into ht_symbol_names, which spares the loader a relocation */
    uint16_t primary; /* the symbol of the function that it leads to; a tool's index in ht_tools */
    uint32_t apis : 24;
    uint32_t kind : 8;
};

/* Generated, and sorted by name. If symbol N is a tool's, its route is ht_routes[N]. */
extern const struct ht_symbol ht_symbols[];
extern const char ht_symbol_names[];
extern void *const ht_tools[];

struct ht_route {
    void *_Atomic entry; /* NULL until first used; stored after `function` */
    const struct ht_function *function;
    const struct ht_symbol *symbol; /* NULL for a span */
    void *real;                     /* the runtime's function; set by the time that `entry` is */
};

static inline const char *ht_symbol_name(const struct ht_symbol *symbol)
{
    return ht_symbol_names + symbol->name;
}

/* Safe at any time, even while a sanitizer is starting. */
const struct ht_symbol *ht_symbol_find(const char *name);

/* Whether the runtime in `module` is the unit's. Needs ht_with_modules. */
bool ht_unit_accepts(unsigned unit, const struct link_map *module, const struct ht_symbol *symbol);

/* Whether `module` is part of a runtime that has the symbol. Needs ht_with_modules. */
bool ht_runtime_owns(const struct ht_symbol *symbol, const struct link_map *module);

/* What to give the program for `real`, the address of the function `name`: a stub, or `real`. */
void *ht_route_wrap(const char *name, void *real);

/* The same for a module's import. Needs ht_with_modules, and may come before ht_process_start. */
void *ht_route_import(const struct ht_symbol *symbol, void *real);

/* The same for a slot that the loader has not yet bound. Its first call finds the function. */
void *ht_route_import_lazily(const struct ht_symbol *symbol, const struct link_map *module,
                             const struct ht_import *import);

/* Whether a module imports the function, which is then no mere extension of a driver's. */
bool ht_route_is_imported(const struct ht_route *route);

/* The function behind a stub. Any other address is returned as it is. */
const void *ht_route_unwrap(const void *address);

/* The function that we export under a name, or NULL. Needs ht_with_modules. */
void *ht_route_export(const char *name);

/* After an unloading: frees the routes of what is gone, and has the others choose again. */
void ht_routes_unbind(void);

/* Called by machine.S on a route's first use. */
void *ht_route_bind(const uintptr_t *arguments, struct ht_route *route);

#endif
