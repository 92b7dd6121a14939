/* Stubs that tell when the program calls a function which our models lack. */
#include "capture/unmodelled.h"

#include "capture/modules.h"
#include "capture/process.h"
#include "capture/spare_stack.h"
#include "capture/stub.h"
#include "capture/warning.h"
#include "schema/catalog.h"
#include "session/text.h"

/* Changed only under ht_with_modules. One with no `real` is free. */
struct function {
    void **_Atomic through; /* the word that its stub jumps through; NULL until the first call */
    void *real;             /* for a lazy slot, what the loader had put there */
    void **slot;            /* the lazy slot, or NULL */
    uint64_t apis;
    char name[96];
} ht_unmodelled_functions[HT_UNMODELLED_STUBS];
_Static_assert(sizeof(struct function) == 1 << HT_UNMODELLED_SHIFT, "machine.S indexes them");

static size_t function_count;

extern char ht_unmodelled_stubs[];
#define STUB_OF(function)                                                                          \
    (ht_unmodelled_stubs + ((function)-ht_unmodelled_functions) * HT_STUB_SIZE)

#define EACH_FUNCTION(function)                                                                    \
    for (struct function *function = ht_unmodelled_functions;             /* NOLINT */             \
         function < ht_unmodelled_functions + function_count; function++) /* NOLINT */

/* The units, one bit each, whose functions are named so. Every import of every module is asked. */
static uint64_t units_naming(const char *name)
{
    unsigned start = ht_name_pattern_starts[(uint8_t)name[0]];
    uint64_t units = 0;

    if (!start)
        return 0;
    for (const struct ht_name_pattern *p = &ht_name_patterns[start - 1]; p->text[0] == name[0];
         p++) {
        if (p->text[1] == name[1] && ht_pattern_matches(p->text, p->length, name))
            units |= p->units;
    }
    return units;
}

static uint64_t units_leaving_out(const char *name)
{
    uint64_t units = 0;

    for (const struct ht_name_pattern *p = ht_left_out_patterns; p->length; p++) {
        if (ht_pattern_matches(p->text, p->length, name))
            units |= p->units;
    }
    return units;
}

bool ht_unmodelled_may_be(const char *name)
{
    /* Most imports are C++'s members and templates, which no API has. */
    return !(name[0] == '_' && name[1] == 'Z' && name[2] > '9') && units_naming(name);
}

static bool is_runtime(const struct link_map *module, unsigned unit)
{
    return module && ht_list_matches(ht_unit_infos[unit].internal, ht_elf_name(module));
}

/* Variables are named like functions too, such as MPI_F_STATUS_IGNORE. */
static bool defines_function(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbol = ht_elf_entry(module, name, "");
    unsigned type = symbol ? ELF64_ST_TYPE(symbol->st_info) : STT_NOTYPE;

    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

uint64_t ht_unmodelled_apis(const char *name, const struct link_map *user)
{
    uint64_t units = units_naming(name) & ~units_leaving_out(name), apis = 0;

    if (!units || ht_module_is_ours(user))
        return 0;
    HT_EACH_MODULE (module, ht_first_module()) {
        for (uint64_t rest = defines_function(module, name) ? units : 0; rest; rest &= rest - 1) {
            unsigned unit = (unsigned)__builtin_ctzll(rest);

            if (is_runtime(module, unit) && !is_runtime(user, unit))
                apis |= UINT64_C(1) << ht_unit_infos[unit].api;
        }
    }
    return ht_process_leaves_out(apis) ? 0 : apis;
}

/* All who have a function's address get one stub, so that equal addresses stay equal. */
static void *stub_for(const char *name, uint64_t apis, void *real, void **slot)
{
    struct function *unused = NULL;

    EACH_FUNCTION(function)
    {
        if (function->real == real && function->slot == slot)
            return slot && function->through ? real : STUB_OF(function);
        if (!function->real)
            unused = function;
    }
    if (!unused && function_count == HT_UNMODELLED_STUBS) {
        ht_warn("more than %d functions that hetrace has no model of were asked for; calls of "
                "later ones are neither traced nor named",
                HT_UNMODELLED_STUBS);
        return real;
    }
    unused = unused ? unused : &ht_unmodelled_functions[function_count++];
    unused->through = NULL;
    unused->real = real;
    unused->slot = slot;
    unused->apis = apis;

    /* libc may not have started, and a sanitizer's strncpy would then fail. */
    size_t length = 0;
    for (; name[length] && length < sizeof unused->name - 1; length++)
        unused->name[length] = name[length];
    unused->name[length] = '\0';
    return STUB_OF(unused);
}

/* An API's look-up may hand out data: Intel's NPU driver gives a table for an extension's name. */
static bool is_code(uintptr_t address, const struct link_map *module,
                    const struct ht_extent *extent)
{
    for (const ElfW(Phdr) *h = extent->headers; h < extent->headers + extent->header_count; h++) {
        if (h->p_type == PT_LOAD && address - (module->l_addr + h->p_vaddr) < h->p_memsz)
            return h->p_flags & PF_X;
    }
    return false;
}

void *ht_unmodelled_import(const char *name, uint64_t apis, void *real)
{
    struct ht_extent extent;
    const struct link_map *module = ht_module_at((uintptr_t)real, &extent);

    /* An address in the program is that of its own linkage table, which leads to a stub already. */
    if (!ht_module_is_behind_us(module) || ht_module_is_ours(module) ||
        !is_code((uintptr_t)real, module, &extent))
        return real;
    return stub_for(name, apis, real, NULL);
}

void *ht_unmodelled_import_lazily(const char *name, uint64_t apis, void **slot)
{
    return stub_for(name, apis, *slot, slot);
}

struct request {
    const char *name;
    uint64_t apis;
    void *address;
};

static void wrap(void *pointer)
{
    struct request *request = pointer;

    request->address = ht_unmodelled_import(request->name, request->apis, request->address);
}

void *ht_unmodelled_wrap(const char *name, uint64_t apis, void *real)
{
    struct request request = {name, apis, real};

    if (real && ht_process_traces(apis))
        ht_with_modules(wrap, &request);
    return request.address;
}

const void *ht_unmodelled_unwrap(const void *address)
{
    uintptr_t number = ((uintptr_t)address - (uintptr_t)ht_unmodelled_stubs) / HT_STUB_SIZE;

    return number < HT_UNMODELLED_STUBS ? ht_unmodelled_functions[number].real : address;
}

void ht_unmodelled_called(const char *name, uint64_t apis)
{
    const struct ht_config *config = &ht_process.config;

    if (!ht_process_traces(apis) || units_leaving_out(name) & units_naming(name))
        return;
    ht_filters_note_call(&ht_process.session.page->matches, config, name);
    if (ht_filters_select(config->only, config->skip, name))
        ht_warn_of_name("calls of functions that hetrace has no model of are not traced", name);
}

void ht_unmodelled_forget(void)
{
    EACH_FUNCTION(function)
    {
        if (function->real && !ht_module_at((uintptr_t)function->real, NULL))
            function->real = NULL;
    }
}

static void first_call(void *pointer)
{
    struct function *function = pointer;
    void *stub = STUB_OF(function);

    ht_unmodelled_called(function->name, function->apis);

    /* Another thread may have been here, and the loader have bound the slot since. */
    if (function->slot)
        atomic_compare_exchange_strong((void *_Atomic *)function->slot, &stub, function->real);
    function->through = function->slot ? function->slot : &function->real;
}

void *ht_divert_unmodelled(const uintptr_t *arguments, void *function)
{
    (void)arguments;
    ht_on_spare_stack(first_call, function);
    return STUB_OF((struct function *)function);
}
