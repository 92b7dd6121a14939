/*
 * After MPI_Abort or a fatal error, an MPI asks its launcher to end the job, and the launcher kills
 * that rank with all the others. So the request is the last sign of who failed. It is seen by
 * redirecting the library's own imports, which leaves error handlers and their messages as they
 * are.
 */
#include "backends/mpi/aborts.h"

#include "capture/crash.h"
#include "capture/modules.h"
#include "capture/rebind.h"
#include "session/sys.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In version 2 of PMI's protocol, a command follows its length. */
#define PMI2_LENGTH_DIGITS 6

typedef int abort_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static abort_function *real_abort;
static int pmi_socket = -1;

static int note_and_abort(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    ht_crash_note_abort();
    return real_abort(a, b, c, d);
}

static bool has_abort_at(const char *message, size_t size, size_t offset)
{
    static const char command[] = "cmd=abort";

    return size >= offset + sizeof command - 1 &&
           memcmp(message + offset, command, sizeof command - 1) == 0;
}

/* MPICH has PMI's client built in, and writes the request to the launcher's socket itself. */
static ssize_t note_and_write(int fd, const void *message, size_t size)
{
    if (fd == pmi_socket &&
        (has_abort_at(message, size, 0) || has_abort_at(message, size, PMI2_LENGTH_DIGITS)))
        ht_crash_note_abort();
    return write(fd, message, size);
}

static bool speaks_pmi(const struct link_map *module)
{
    return pmi_socket >= 0 &&
           (ht_elf_symbol(module, "PMPI_Init") || ht_elf_symbol(module, "PMI_Init") ||
            ht_elf_symbol(module, "PMI2_Init"));
}

/* Open MPI's own copy of PMIx has a prefix before each name. */
static bool is_pmix_abort(const char *name)
{
    const char *found = strstr(name, "PMIx_Abort");

    return found && !found[strlen("PMIx_Abort")];
}

static bool redirect(const struct ht_import *import, void *context)
{
    const struct link_map *module = context;
    const char *name = import->name;

    if (import->kind != HT_IMPORT_CALL && import->kind != HT_IMPORT_ADDRESS)
        return false;
    if (strcmp(name, "write") == 0 && speaks_pmi(module)) {
        ht_rebind_import(module, import, note_and_write);
    } else if (is_pmix_abort(name) || (pmi_socket < 0 && strcmp(name, "PMI_Abort") == 0)) {
        abort_function *real = ht_rebind_target(module, import);

        /* A process talks to one launcher. A second library of this kind is left alone. */
        if (real && real != note_and_abort && (!real_abort || real_abort == real)) {
            real_abort = real;
            ht_rebind_import(module, import, note_and_abort);
        }
    }
    return false;
}

static void redirect_all(void *unused)
{
    (void)unused;
    HT_EACH_MODULE (module, ht_first_module()) {
        if (!ht_module_is_ours(module))
            ht_elf_each_import(module, redirect, (void *)module);
    }
}

void ht_mpi_watch_aborts(void)
{
    const char *socket = getenv("PMI_FD");

    HT_KEEPING_ERRNO(pmi_socket = socket ? (int)strtol(socket, NULL, 10) : -1);
    ht_with_modules(redirect_all, NULL);
}
