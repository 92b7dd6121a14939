/* The `hetrace` program: picks the command. */
#include "cli/help.h"
#include "launch/signals.h"
#include "reader/progress.h"
#include "reader/scratch.h"
#include "session/spelling.h"

#include <unistd.h>

static bool is_any(const char *word, const char *a, const char *b)
{
    return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

/* Reports why not, and returns NULL. */
static const struct ht_command *find_command(const char *word)
{
    ht_command_list commands = ht_list_commands();
    HT_VECTOR(const char *) names = {0};
    const struct ht_command *found = NULL;

    HT_PUSH(names, "help");
    HT_PUSH(names, "version");
    HT_EACH (command, commands) {
        HT_PUSH(names, (*command)->name);
        if (word[0] && strcmp(word, (*command)->name) == 0)
            found = *command;
    }

    /* What has a slash is a program, however much it looks like a command. */
    if (!found)
        ht_report("unknown command '%s'%s; to trace a program, put -- before it", word,
                  ht_did_you_mean(word, strlen(word), "", names.items,
                                  strchr(word, '/') ? 0 : names.count)
                      .text);
    free(names.items);
    free(commands.items);
    return found;
}

static int run(const struct ht_command *command, char **argv)
{
    if (!command)
        return HT_EXIT_USAGE;

    /* A program's signals and terminal are its own. */
    if (command->operand != HT_OPERAND_PROGRAM) {
        ht_survive_closed_pipe();
        ht_scratch_guard();
        ht_progress_begin();
    }

    int status = ht_command_run(command, argv);
    ht_progress_end();
    return ht_signals_exit_status(status);
}

static int describe(int fd, bool only_version)
{
    struct ht_out out;

    ht_survive_closed_pipe();
    ht_out_open(&out, fd);
    if (only_version)
        ht_out_text(&out, "hetrace " HT_VERSION "\n");
    else
        ht_write_overview(&ht_run_command, &out);
    return ht_out_finish(&out) && fd == STDOUT_FILENO ? 0 : HT_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return describe(STDERR_FILENO, false);
    if (is_any(argv[1], "--version", "-V") || strcmp(argv[1], "version") == 0)
        return describe(STDOUT_FILENO, true);
    if (is_any(argv[1], "--help", "-h") || strcmp(argv[1], "help") == 0) {
        if (argc == 2 || argv[2][0] == '-' || is_any(argv[2], "help", "version"))
            return describe(STDOUT_FILENO, false);
        return run(find_command(argv[2]), (char *[]){"--help", NULL});
    }
    if (argv[1][0] == '-')
        return run(&ht_run_command, argv + 1);
    return run(find_command(argv[1]), argv + 2);
}
