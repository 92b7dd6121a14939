/* The `hetrace` program: picks the command. */
#include "cli/command.h"

#include <unistd.h>

static const struct ht_command *const commands[] = {
    &ht_run_command,   &ht_record_command, &ht_tally_command,
    &ht_print_command, &ht_repair_command, &ht_doctor_command,
};

static void write_help(struct ht_out *out)
{
    ht_out_text(out, "hetrace traces the GPU, MPI and OpenMP calls of an unmodified program.\n\n");
    for (size_t i = 0; i < HT_COUNT(commands); i++)
        ht_out_format(out, "  hetrace %s\n      %s\n", commands[i]->usage, commands[i]->summary);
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
    for (size_t i = 1; i < HT_COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return ht_command_run(commands[i], argv + 2);
    }
    ht_report("unknown command '%s'; to trace a program, put -- before it", argv[1]);
    return HT_EXIT_USAGE;
}
