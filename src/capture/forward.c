/*
 * Following Open MPI to other hosts. Other launchers pass their environment on, but this one runs
 * `ssh HOST 'SETUP; orted' -mca plm '"rsh"' ...`. We are loaded into that ssh too, and put our
 * variables in front of the daemon, which its ranks and the daemons that it starts inherit.
 *
 * Open MPI's own settings would not do: its list of variables is refused beside a user's -x, and an
 * agent replaces the user's, and fails the job on a host that lacks it.
 */
#include "capture/process.h"
#include "session/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_BYTES ((size_t)64 << 10)

/* The remote shell may be csh. What that host preloads of its own stays. */
#define PRELOADER " /bin/sh -c 'LD_PRELOAD=$0${LD_PRELOAD:+:$LD_PRELOAD} exec \"$@\"'"

struct command {
    char *text;
    size_t length; /* MOST_BYTES once it is too long */
};

static void add(struct command *command, const char *text, size_t length)
{
    if (command->length + length < MOST_BYTES)
        memcpy(command->text + command->length, text, length);
    command->length = HT_MIN(command->length + length, MOST_BYTES);
}

#define ADD(command, literal) add(command, literal, sizeof(literal) - 1)

static void add_quoted(struct command *command, const char *text, size_t length)
{
    ADD(command, "'");
    for (const char *c = text; c < text + length; c++) {
        if (*c == '\'' || *c == '!')
            add(command, (const char[]){'\'', '\\', *c, '\''}, 4);
        else
            add(command, c, 1);
    }
    ADD(command, "'");
}

static void add_libraries(struct command *command, const char *preload)
{
    char path[PATH_MAX];
    bool first = true;

    for (size_t length; *preload; preload += length + (preload[length] != '\0')) {
        length = strcspn(preload, " :");

        const char *name = ht_base_name(ht_path(path, "%.*s", (int)length, preload));
        if (ht_starts_with(name, "libhetrace") ||
            (ht_process.config.use_libomp && ht_list_matches("libomp.so* libiomp5.so", name))) {
            add(command, first ? " " : ":", 1);
            add_quoted(command, preload, length);
            first = false;
        }
    }
}

/* The quotes around the launcher's name show that a shell is to read these words. */
static bool is_for_remote_shell(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        if (ht_compare(argv[i - 1], "plm") == 0 &&
            (ht_compare(argv[i], "\"rsh\"") == 0 || ht_compare(argv[i], "\"ssh\"") == 0))
            return true;
    }
    return false;
}

/* Where the daemon's path begins, if the text ends in one. */
static const char *daemon_in(const char *text)
{
    const char *word = text + strlen(text);

    while (word > text && word[-1] != ' ' && word[-1] != ';')
        word--;
    return ht_list_matches("orted prted", ht_base_name(word)) ? word : NULL;
}

static void forward(char **word, const char *daemon, const char *preload)
{
    struct command command = {ht_map_memory(MOST_BYTES), 0};

    if (!command.text)
        return;
    add(&command, *word, (size_t)(daemon - *word));
    ADD(&command, "env");
    for (char **variable = environ; *variable; variable++) {
        if (ht_starts_with(*variable, "HETRACE_")) {
            ADD(&command, " ");
            add_quoted(&command, *variable, strlen(*variable));
        }
    }
    ADD(&command, PRELOADER);
    add_libraries(&command, preload);
    ADD(&command, " ");
    add(&command, daemon, strlen(daemon));
    if (command.length < MOST_BYTES)
        *word = command.text;
    else
        ht_warn("the HETRACE_ variables are too long to pass on, so other hosts are not traced");
}

/* glibc gives a constructor the very array that main will get. */
__attribute__((constructor)) static void follow_open_mpi(int argc, char **argv)
{
    if (!is_for_remote_shell(argc, argv))
        return;
    ht_process_start();

    const char *preload = getenv("LD_PRELOAD");
    if (!ht_process.storing || !getenv(HT_SESSION_VARIABLE) || !preload ||
        !strstr(preload, "libhetrace"))
        return;
    for (int i = 1; i < argc; i++) {
        const char *daemon = daemon_in(argv[i]);

        /* An agent that is a script has had this done before it ran ssh. */
        if (daemon && !strstr(argv[i], HT_SESSION_VARIABLE "="))
            HT_KEEPING_ERRNO(forward(&argv[i], daemon, preload));
        if (daemon)
            return;
    }
}
