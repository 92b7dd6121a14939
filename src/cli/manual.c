/* `hetrace manual`: the manual page, in the language of man(7). */
#include "cli/help.h"

#include <unistd.h>

static const char opening[] = ".TH HETRACE 1 \"\" \"hetrace " HT_VERSION "\" \"User Commands\"\n"
                              ".nh\n.ad l\n"
                              ".SH NAME\n"
                              "hetrace \\- trace " HT_PURPOSE "\n";

static const char description[] =
    ".SH DESCRIPTION\n"
    ".B hetrace\n"
    "runs a program, and records its calls to GPU runtimes, MPI and OpenMP, with their arguments\n"
    "and the device work that they caused.\n"
    "Children and the ranks of a job go into one trace, which is a folder of CTF 1.8.\n"
    "With no command, it prints a tally on stderr, and keeps the trace only with \\fB\\-o\\fR.\n"
    "The other commands read a trace, and print their results on stdout.\n"
    ".SH OPTIONS\n"
    "These are for recording.\n"
    "Every command takes \\fB\\-\\-help\\fR, and \\fBhetrace \\-\\-version\\fR gives the "
    "version.\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    "Each option for recording is also a variable, such as \\fBHETRACE_MODE=full\\fR or\n"
    "\\fBHETRACE_NO_DEVICE=1\\fR, so \\fBLD_PRELOAD=libhetrace.so\\fR works with no launcher.\n"
    ".TP\n.B HETRACE_SPOOL\nA node-local folder for buffers, in place of /dev/shm.\n"
    ".TP\n.B NO_COLOR\nIf it is not empty, there is no colour even on a terminal.\n"
    ".TP\n.B COLUMNS\nThe width that tables are fitted to, in place of the terminal's.\n"
    ".SH EXIT STATUS\n"
    "After recording it is the program's. If a signal ends the program, it ends hetrace too.\n"
    "It is 124 after \\fB\\-\\-hang\\-timeout\\fR, 125 if hetrace could not start,\n"
    "126 if the program could not be executed, and 127 if it was not found.\n"
    ".PP\n"
    "The other commands give 0; 1 when \\fBvalidate\\fR or \\fBexplain\\fR finds an error, or\n"
    "\\fBdiff\\fR passes its limit; and 2 for bad usage or an unreadable trace.\n"
    ".SH SEE ALSO\n"
    ".BR babeltrace2 (1),\n.BR lttng (1)\n"
    ".PP\n"
    "The whole manual is installed in \\fIshare/doc/hetrace\\fR.\n";

/* `before` and `after` are markup. Dashes and quotes must come out as they are typed. */
static void write_text(struct ht_out *out, const char *before, const char *text, const char *after)
{
    ht_out_text(out, before);
    ht_out_text(out, "\\&");
    for (; *text; text++) {
        const char *escaped = *text == '-'    ? "\\-"
                              : *text == '\'' ? "\\(aq"
                              : *text == '\\' ? "\\e"
                                              : NULL;

        ht_out_bytes(out, escaped ? escaped : text, escaped ? strlen(escaped) : 1);
    }
    ht_out_text(out, after);
}

static void write_options(const struct ht_command *command, struct ht_out *out)
{
    for (size_t i = 0; i < command->option_count; i++) {
        const struct ht_option *option = &command->options[i];

        ht_out_text(out, ".TP\n");
        if (option->letter)
            ht_out_format(out, "\\fB\\-%c\\fR, ", option->letter);
        write_text(out, "\\fB\\-\\-", option->name, "\\fR");
        if (option->value)
            write_text(out, " \\fI", option->value, "\\fR");
        write_text(out, "\n", option->help, option->repeats ? ".\nIt may be repeated.\n" : ".\n");
    }
}

static void write_command(const struct ht_command *command, struct ht_out *out)
{
    write_text(out, ".SS hetrace ", command->usage, "\n");
    write_text(out, "", command->summary, ".\n");
    if (command->options == ht_run_command.options)
        ht_out_text(out, "It takes the options above.\n");
    else
        write_options(command, out);
    write_text(out, ".PP\nExample: \\fBhetrace ", command->example, "\\fR\n");
}

static int run(const struct ht_arguments *arguments)
{
    ht_command_list commands = ht_list_commands();
    struct ht_out out;

    (void)arguments;
    ht_out_open(&out, STDOUT_FILENO);
    ht_out_text(&out, opening);
    ht_out_text(&out, ".SH SYNOPSIS\n.nf\n");
    HT_EACH (command, commands)
        write_text(&out, "\\fBhetrace\\fR ", (*command)->usage, "\n");
    ht_out_text(&out, ".fi\n");
    ht_out_text(&out, description);
    write_options(&ht_run_command, &out);
    write_text(&out, ".PP\nExample: \\fBhetrace ", ht_run_command.example, "\\fR\n.SH COMMANDS\n");
    HT_EACH (command, commands) {
        if (*command != &ht_run_command)
            write_command(*command, &out);
    }
    ht_out_text(&out, closing);
    free(commands.items);
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "manual",
    .usage = "manual",
    .summary = "Print the manual page, for man to format",
    .example = "manual | man -l -",
    .place = 220,
    .run = run,
};
HT_REGISTER(commands, command);
