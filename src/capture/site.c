/* The first call from a place in the program: whether it is the program's own, and is recorded.
 */
#include "capture/call.h"
#include "capture/fortran.h"
#include "capture/modules.h"
#include "capture/runtime_uses.h"
#include "capture/spare_stack.h"
#include "capture/tap.h"
#include "capture/thread_switch.h"
#include "capture/unmodelled.h"
#include "generated/core.h"
#include "session/text.h"

#define PROBES 8

/* With HT_TICKET_ASK: why the slow path is needed. */
#define UNDESCRIBED 0x80000U /* the stream does not yet say where this site is */
#define INTERNAL 0x100000U   /* the runtime calling itself, perhaps on behalf of a Fortran caller */

struct lookup {
    const struct ht_route *route;
    uintptr_t caller;
    enum { FOREIGN, OWN_CALL, PROGRAM_CALL } verdict;
};

/*
 * The return address alone cannot tell: a callback that ends by calling the API, which compilers
 * make a jump, seems to be called by the runtime. But then the runtime does not import the name.
 */
static bool is_internal(const struct ht_route *route, const struct link_map *caller)
{
    const struct ht_symbol *symbol = route->symbol;

    if (!ht_route_is_imported(route) || !ht_module_is_behind_us(caller))
        return false;
    if (symbol->kind == HT_SYMBOL_ALIAS)
        return ht_runtime_owns(symbol, caller) ||
               ht_elf_symbol(caller, ht_symbol_name(&ht_symbols[symbol->primary]));
    return ht_runtime_owns(symbol, caller) && ht_elf_imports(caller, ht_symbol_name(symbol));
}

static void warn_unknown(const struct ht_route *route, const struct link_map *runtime)
{
    const struct ht_unit_info *info = &ht_unit_infos[route->function->unit];
    const char *api = ht_api_names[info->api];

    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if (route->symbol->apis >> ht_unit_infos[unit].api & 1 && ht_unit_infos[unit].detect[0] &&
            ht_unit_accepts(unit, runtime, route->symbol)) {
            ht_unmodelled_called(route->function->name, route->symbol->apis);
            return;
        }
    }
    if (info->detect[0])
        ht_warn("%s has no %s interface that hetrace knows; calls to it are not traced",
                ht_elf_name(runtime), api);
}

static void look_up(void *pointer)
{
    struct lookup *lookup = pointer;
    const struct ht_route *route = lookup->route;
    const struct link_map *caller = ht_module_at(lookup->caller, NULL);
    bool from_us = ht_module_is_ours(caller);
    const struct link_map *runtime = ht_module_at((uintptr_t)route->real, NULL);
    unsigned unit = route->function->unit;

    lookup->verdict = FOREIGN;
    if (!ht_process_traces_unit(unit))
        return;
    if (runtime && !ht_unit_accepts(unit, runtime, route->symbol)) {
        warn_unknown(route, runtime);
        return;
    }
    ht_unit_bind(unit, ht_route_is_imported(route) ? runtime : NULL);

    /* What a wrapper called has jumped here, so it is the real caller. */
    bool own = from_us ? route->symbol->kind == HT_SYMBOL_ALIAS || ht_fortran_waiting() ||
                             is_internal(route, runtime)
                       : is_internal(route, caller);
    lookup->verdict = own ? OWN_CALL : PROGRAM_CALL;
}

static void resolve(struct lookup *lookup)
{
    const struct ht_route *route = lookup->route;

    if (!route->symbol) {
        bool traced = ht_process_traces_unit(route->function->unit);

        lookup->verdict = traced ? PROGRAM_CALL : FOREIGN;
        return;
    }
    ht_with_modules(look_up, lookup);
}

static bool is_selected(const struct ht_function *function)
{
    const struct ht_config *config = &ht_process.config;

    if (!ht_process.session.folder[0] || function->flags & HT_SILENT)
        return false;
    ht_filters_note_call(&ht_process.session.page->matches, config, function->name);
    return ht_mode_selects(config->mode, function->class) &&
           ht_filters_select(config->only, config->skip, function->name);
}

bool ht_span_wanted(const struct ht_function *function)
{
    return ht_process_traces_unit(function->unit) && *ht_process.tracing &&
           !ht_thread_is_paused() && is_selected(function);
}

static uint32_t make_ticket(const struct lookup *lookup, uint32_t number, bool tracing)
{
    const struct ht_function *function = lookup->route->function;
    const struct ht_backend *backend = ht_units[function->unit]->backend;
    bool idle = backend && backend->hooks_are_idle && backend->hooks_are_idle(function);
    uint32_t ticket =
        (function->flags & HT_HOOKED && !idle) || (function->class == HT_CLASS_POLL && tracing)
            ? HT_TICKET_HOOKS
            : 0;

    if (lookup->verdict != PROGRAM_CALL) {
        bool bindings = lookup->verdict == OWN_CALL && ht_units[function->unit]->fortran_entry;

        return bindings ? HT_TICKET_ASK | INTERNAL : 0;
    }
    if (ht_self->muted)
        return 0;

    uint32_t recorded = ticket | number | HT_TICKET_ASK | UNDESCRIBED;
    bool watched = ht_taps_want(function);
    if (tracing && is_selected(function))
        return recorded | HT_TICKET_RECORD;
    if (function->flags & HT_BOOKKEEPING)
        return recorded | HT_TICKET_RECORD | HT_SITE_UNSELECTED | (watched ? HT_TICKET_WATCHED : 0);
    return watched ? recorded | HT_TICKET_WITHHELD : ticket;
}

static const uint8_t *find_build_id(uintptr_t bias, const struct ht_extent *extent, uint32_t *size)
{
    for (const ElfW(Phdr) *h = extent->headers; h < extent->headers + extent->header_count; h++) {
        const uint8_t *at = (const uint8_t *)(bias + h->p_vaddr);
        const uint8_t *end = h->p_type == PT_NOTE && h->p_align <= 4 ? at + h->p_memsz : at;

        while (at + sizeof(ElfW(Nhdr)) < end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            const uint8_t *contents = (const uint8_t *)(note + 1) + ((note->n_namesz + 3) & ~3U);

            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU") {
                *size = note->n_descsz;
                return contents;
            }
            at = contents + ((note->n_descsz + 3) & ~3U);
        }
    }
    return NULL;
}

struct module_facts {
    uintptr_t address, bias;
    struct ht_extent extent;
    uint32_t build_id_size;
    uint8_t build_id[32];
    char path[PATH_MAX];
};

static void gather_module(void *pointer)
{
    struct module_facts *facts = pointer;
    const struct link_map *module = ht_module_at(facts->address, &facts->extent);

    if (!module)
        return;

    const uint8_t *id = find_build_id(module->l_addr, &facts->extent, &facts->build_id_size);
    facts->build_id_size = HT_MIN(facts->build_id_size, sizeof facts->build_id);
    if (id)
        memcpy(facts->build_id, id, facts->build_id_size);
    facts->bias = module->l_addr;

    /* /proc/self is the main thread's, and is empty once that has called pthread_exit. */
    if (!module->l_name[0]) {
        HT_SYS(readlinkat, AT_FDCWD, "/proc/thread-self/exe", facts->path, PATH_MAX - 1);
        return;
    }

    /* The loader keeps a relative path as it was given, and the trace may be read from anywhere. */
    char folder[PATH_MAX] = "";
    if (module->l_name[0] != '/' && ht_exists(module->l_name))
        HT_SYS(getcwd, folder, sizeof folder);
    ht_path(facts->path, "%s%s%s", folder, folder[0] ? "/" : "", module->l_name);
}

struct runtime_facts {
    struct module_facts module;
    unsigned unit;
    uint32_t instance;
    bool is_new;
};

static void gather_runtime(void *pointer)
{
    struct runtime_facts *facts = pointer;

    facts->is_new = ht_runtime_use_is_new(facts->unit, facts->module.address, &facts->instance);
    if (facts->is_new)
        gather_module(&facts->module);
}

/* At a process's first recorded call into each runtime, and into each new copy of its library. */
static void describe_runtime(const struct ht_site *site, unsigned unit)
{
    struct runtime_facts facts = {.module.address = (uintptr_t)site->real, .unit = unit};

    if (site->real)
        ht_with_modules(gather_runtime, &facts);
    if (facts.is_new)
        ht_core_emit_runtime(ht_api_names[ht_unit_infos[unit].api], facts.module.path,
                             facts.instance);
}

static void describe_site(struct ht_writer *writer, struct ht_site *site)
{
    struct module_facts facts = {.address = site->caller};
    uint64_t discarded = writer->discarded;

    /* Copied out first, so that the loader's lock is not held while a full ring is written. */
    ht_with_modules(gather_module, &facts);

    uintptr_t start = facts.extent.start;
    _Atomic uintptr_t *known = &writer->modules[(start >> 12) % HT_COUNT(writer->modules)];
    if (start && *known != start)
        ht_core_emit_module(start, facts.extent.end, facts.bias, facts.path, facts.build_id,
                            facts.build_id_size);
    ht_core_emit_site((uint16_t)(site - writer->sites), site->caller);
    if (writer->discarded == discarded)
        *known = start;
    site->ticket[0] &= ~(HT_TICKET_ASK | UNDESCRIBED);
    site->ticket[1] &= ~(HT_TICKET_ASK | UNDESCRIBED);
}

/* Returns the site if it is in the table, else the slot to put it in. */
static struct ht_site *find_site(struct ht_writer *writer, const struct ht_route *route,
                                 uintptr_t caller, bool *found)
{
    size_t first = ht_site_index(route, caller);
    struct ht_site *vacant = NULL;

    for (size_t i = 0; i < PROBES; i++) {
        struct ht_site *site = &writer->sites[(first + i) % HT_SITES];

        *found = site->route == route && site->caller == caller;
        if (*found)
            return site;
        if (!vacant && !site->route)
            vacant = site;
    }
    return vacant ? vacant : &writer->sites[(first + ht_now() % PROBES) % HT_SITES];
}

static void fill_site(struct ht_site *site, uint32_t number, const struct ht_route *route,
                      uintptr_t caller)
{
    struct lookup lookup = {.route = route, .caller = caller};

    resolve(&lookup);
    site->caller = caller;
    site->real = route->real;
    site->ticket[0] = make_ticket(&lookup, number, false);
    site->ticket[1] = make_ticket(&lookup, number, !ht_thread_is_paused());
    site->route = route;
}

struct new_site {
    struct ht_writer *writer;
    const struct ht_route *route;
    uintptr_t caller;
    struct ht_target target; /* the answer */
};

static void learn(void *pointer)
{
    struct new_site *asked = pointer;
    struct ht_writer *writer = asked->writer;
    const struct ht_route *route = asked->route;
    uintptr_t caller = asked->caller;
    struct ht_site spare, *site = &spare;
    bool found = false;

    if (writer)
        site = find_site(writer, route, caller, &found);
    if (!found)
        fill_site(site, writer ? (uint32_t)(site - writer->sites) : 0, route, caller);

    struct ht_target target = {site->real, site->ticket[*ht_process.tracing & 1]};
    if (target.ticket & UNDESCRIBED) {
        if (ht_writer_prepare(writer, route->function->unit, 2) && writer) {
            describe_runtime(site, route->function->unit);
            describe_site(writer, site);
        } else {
            target.ticket &= HT_TICKET_HOOKS;
        }
    }
    asked->target = target;
}

struct ht_target ht_site_miss(const struct ht_route *route, uintptr_t caller)
{
    struct ht_writer *writer = ht_writer();
    struct ht_target target = {0};
    bool found = false;

    if (writer) {
        const struct ht_site *site = find_site(writer, route, caller, &found);

        target = (struct ht_target){site->real, site->ticket[*ht_process.tracing & 1]};
        atomic_signal_fence(memory_order_seq_cst);
        found = found && site->route == route;
    }
    if (found && target.ticket & UNDESCRIBED && ht_monotonic_ns() < writer->retry_ns) {
        ht_stream_lose(writer, 2);
        target.ticket &= HT_TICKET_HOOKS;
    } else if (!found || target.ticket & UNDESCRIBED) {
        struct new_site asked = {writer, route, caller, {0}};

        ht_on_spare_stack(learn, &asked);
        target = asked.target;
    }
    if (target.ticket & INTERNAL)
        target.ticket = ht_fortran_claim(route->function);
    target.ticket &= ~(uintptr_t)(HT_TICKET_ASK | UNDESCRIBED);
    if (target.ticket && writer != ht_self)
        target.ticket |= HT_TICKET_IN_HANDLER;
    return target;
}

struct binding {
    const uintptr_t *arguments;
    struct ht_route *route;
    void *entry;
};

static void bind_route(void *pointer)
{
    struct binding *binding = pointer;

    binding->entry = ht_route_bind(binding->arguments, binding->route);
}

/* machine.S calls this on a route's first use. */
void *ht_divert_unbound(const uintptr_t *arguments, struct ht_route *route)
{
    struct binding binding = {arguments, route, NULL};

    ht_on_spare_stack(bind_route, &binding);
    return binding.entry;
}

void ht_sites_forget(void)
{
    for (struct ht_writer *writer = ht_writers(); writer; writer = writer->next)
        ht_writer_forget_sites(writer);
}
