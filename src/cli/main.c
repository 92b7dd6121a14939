/* The `hetrace` program: picks the command. */
#include "cli/command.h"
#include "util/memory.h"

#include <unistd.h>

HT_REGISTRY(commands);

static int compare_places(const void *a, const void *b)
{
    return HT_ORDER((*(const struct ht_command *const *)a)->place,
                    (*(const struct ht_command *const *)b)->place);
}

static void write_help(struct ht_out *out)
{
    HT_VECTOR(const struct ht_command *) commands = {0};
    const struct ht_command *command;

    HT_EACH_REGISTERED (command, commands)
        HT_PUSH(commands, command);
    HT_SORT(commands, compare_places);
    ht_out_text(out, "hetrace traces the GPU, MPI and OpenMP calls of an unmodified program.\n\n");
    HT_EACH (each, commands)
        ht_out_format(out, "  hetrace %s\n      %s\n", (*each)->usage, (*each)->summary);
    free(commands.items);
    ht_command_write_options(&ht_run_command, out);
    ht_out_text(out, "\nEach option is also a variable: HETRACE_MODE, HETRACE_NO_DEVICE=1.\n"
                     "'hetrace COMMAND --help' lists a command's own options.\n");
}

static bool is_any(const char *word, const char *a, const char *b)
{
    return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

int main(int argc, char **argv)
{
    const struct ht_command *command;
    struct ht_out out;

    ht_out_open(&out, argc < 2 ? STDERR_FILENO : STDOUT_FILENO);
    if (argc < 2 || is_any(argv[1], "--help", "-h") || strcmp(argv[1], "help") == 0) {
        write_help(&out);
        return ht_out_finish(&out) && argc >= 2 ? 0 : HT_EXIT_USAGE;
    }
    if (is_any(argv[1], "--version", "-V")) {
        ht_out_text(&out, "hetrace " HT_VERSION "\n");
        return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
    }
    if (argv[1][0] == '-')
        return ht_command_run(&ht_run_command, argv + 1);
    HT_EACH_REGISTERED (command, commands) {
        if (command->name[0] && strcmp(argv[1], command->name) == 0)
            return ht_command_run(command, argv + 2);
    }
    ht_report("unknown command '%s'; to trace a program, put -- before it", argv[1]);
    return HT_EXIT_USAGE;
}
