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
#include "session/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In version 2 of PMI's protocol, a command follows its length. */
#define PMI2_LENGTH_DIGITS 6

typedef int abort_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static abort_function *real_abort;
static int pmi_socket = -1;

/* Once a process, since one abort may show both as a message and as a request. */
static void note(void)
{
    static _Atomic pid_t noted_by;
    pid_t pid = getpid();

    if (atomic_exchange(&noted_by, pid) != pid)
        ht_crash_note_abort();
}

static int note_and_abort(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    note();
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
        note();
    return write(fd, message, size);
}

/*
 * On any communicator but MPI_COMM_WORLD, MPICH 5 and Intel MPI may ask no launcher: they tell the
 * other members to exit, which may do so first (MPID_Abort in MPICH's ch4_globals.c). A message
 * comes before that, from an fprintf of "%s" that compilers turn into one of three calls.
 */
static void note_if_announced(const FILE *stream, const char *text)
{
    if (stream == stderr && text && ht_starts_with(text, "Abort("))
        note();
}

static int note_and_fputs(const char *text, FILE *stream)
{
    note_if_announced(stream, text);
    return fputs(text, stream);
}

static int HT_PRINTF(2, 0) note_and_vfprintf(FILE *stream, const char *format, va_list arguments)
{
    va_list copy;

    va_copy(copy, arguments);
    note_if_announced(stream, strcmp(format, "%s") == 0 ? va_arg(copy, const char *) : NULL);
    va_end(copy);
    return vfprintf(stream, format, arguments);
}

static int HT_PRINTF(2, 3) note_and_fprintf(FILE *stream, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int written = note_and_vfprintf(stream, format, arguments);
    va_end(arguments);
    return written;
}

static int HT_PRINTF(3, 4) note_and_fprintf_chk(FILE *stream, int level, const char *format, ...)
{
    va_list arguments;

    (void)level;
    va_start(arguments, format);
    int written = note_and_vfprintf(stream, format, arguments);
    va_end(arguments);
    return written;
}

static void *printer_for(const char *name)
{
    if (strcmp(name, "fputs") == 0)
        return note_and_fputs;
    if (strcmp(name, "fprintf") == 0)
        return note_and_fprintf;
    return strcmp(name, "__fprintf_chk") == 0 ? note_and_fprintf_chk : NULL;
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
    } else if (printer_for(name) && ht_elf_symbol(module, "MPIR_Err_create_code")) {
        ht_rebind_import(module, import, printer_for(name));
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
