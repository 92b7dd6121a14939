/* Binding a unit to the runtime that the program loaded, and declaring its events. */
#include "capture/unit.h"

#include "capture/modules.h"
#include "capture/process.h"
#include "capture/stub.h"
#include "session/text.h"

#include <errno.h>
#include <string.h>

#define SYMBOLIC_SLOTS 512U

static _Atomic uint64_t bound_units;

/* Written only under ht_with_modules. A slot's number is stored before its address. */
static struct {
    _Atomic uintptr_t address;
    uintptr_t number;
} symbolics[SYMBOLIC_SLOTS];

const struct ht_function *ht_unit_function(unsigned unit, const char *name)
{
    const struct ht_function *functions = ht_units[unit]->functions;
    size_t count = ht_units[unit]->function_count, low = 0;

    /* Of two forms with one name this finds the first, which is the newer. */
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (ht_compare(name, functions[middle].name) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low < count && ht_compare(name, functions[low].name) == 0 ? &functions[low] : NULL;
}

static size_t symbolic_slot(uintptr_t address)
{
    size_t slot = address * HT_SPREAD >> 55;

    while (symbolics[slot].address && symbolics[slot].address != address)
        slot = (slot + 1) % SYMBOLIC_SLOTS;
    return slot;
}

uintptr_t ht_symbolic_number(uintptr_t address)
{
    size_t slot = symbolic_slot(address);

    return address && symbolics[slot].address == address ? symbolics[slot].number : address;
}

void ht_symbolic_numbers(void *handles, size_t count)
{
    for (char *at = handles; count--; at += sizeof(uintptr_t)) {
        uintptr_t handle;

        memcpy(&handle, at, sizeof handle);
        handle = ht_symbolic_number(handle);
        memcpy(at, &handle, sizeof handle);
    }
}

uintptr_t ht_symbolic_address(uintptr_t number)
{
    for (size_t slot = 0; slot < SYMBOLIC_SLOTS; slot++) {
        if (symbolics[slot].address && symbolics[slot].number == number)
            return symbolics[slot].address;
    }
    return 0;
}

static void find_symbolic(const struct ht_symbolic *constant)
{
    /* From the start of the list, since the program may hold its own copy of the variable. */
    uintptr_t address = (uintptr_t)ht_find_from(ht_first_module(), constant->symbol).address;
    size_t slot = symbolic_slot(address);

    symbolics[slot].number = constant->number;
    symbolics[slot].address = address;
}

static void bind(const struct ht_unit *unit, const struct link_map *runtime)
{
    for (size_t i = 0; i < unit->helper_count; i++) {
        void *found = runtime ? ht_elf_symbol(runtime, unit->helper_names[i]) : NULL;

        unit->helpers[i] = found ? found : ht_find_next(unit->helper_names[i]).address;
    }
    for (size_t i = 0; i < unit->symbolic_count; i++)
        find_symbolic(&unit->symbolics[i]);
}

void ht_unit_bind(unsigned unit, const struct link_map *runtime)
{
    const struct ht_unit *tables = ht_units[unit];

    /* The first helper is missing when the runtime was unloaded, and is now back. */
    if (!(bound_units >> unit & 1) || (tables->helper_count && !tables->helpers[0]))
        bind(tables, runtime);
    bound_units |= UINT64_C(1) << unit;
}

void ht_units_rebind(void)
{
    for (size_t slot = 0; slot < SYMBOLIC_SLOTS; slot++) {
        if (symbolics[slot].address && !ht_module_at(symbolics[slot].address, NULL))
            symbolics[slot].address = 0;
    }
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if (bound_units >> unit & 1)
            bind(ht_units[unit], NULL);
    }
}

/*
 * A block's position in the page fixes its offset in the metadata file, as a ring's does for a
 * packet. So each process writes whatever is unwritten up to its own block, and waits for no one.
 */
int ht_unit_declare(unsigned unit)
{
    struct ht_session_page *page = ht_process.session.page;
    uint64_t offset = page->preamble_size;

    for (size_t i = 0; i < HT_COUNT(page->blocks); i++) {
        uint8_t block = 0;

        if (atomic_compare_exchange_strong(&page->blocks[i], &block, (uint8_t)(unit + 1)))
            block = (uint8_t)(unit + 1);

        unsigned there = (block & ~HT_BLOCK_WRITTEN) - 1;
        if (there >= ht_unit_count)
            break;
        if (!(block & HT_BLOCK_WRITTEN)) {
            char path[PATH_MAX];
            int error =
                ht_write_file(ht_path(path, "%s/metadata", ht_process.session.folder),
                              ht_units[there]->metadata, ht_units[there]->metadata_size, offset);
            if (error)
                return error;
            page->blocks[i] |= HT_BLOCK_WRITTEN;
            page->metadata_stored = offset + ht_units[there]->metadata_size;
        }
        if (there == unit)
            return 0;
        offset += ht_units[there]->metadata_size;
    }
    return -EBADMSG;
}

void ht_units_drain(void)
{
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const struct ht_backend *backend = ht_units[unit]->backend;

        if (bound_units >> unit & 1 && backend && backend->drain)
            backend->drain();
    }
}

void ht_units_forked(void)
{
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const struct ht_backend *backend = ht_units[unit]->backend;

        if (backend && backend->forked)
            backend->forked();
    }
}
