/* The text of --help. */
#include "cli/help.h"

#include "util/terminal.h"

#include <stdio.h>

#define OPTION_WIDTH 27
#define TEXT_WIDTH 48U /* what is left of 80 columns */

HT_REGISTRY(commands);

static int compare_places(const void *a, const void *b)
{
    return HT_ORDER((*(const struct ht_command *const *)a)->place,
                    (*(const struct ht_command *const *)b)->place);
}

ht_command_list ht_list_commands(void)
{
    ht_command_list commands = {0};

    HT_GATHER_REGISTERED(commands, commands, compare_places);
    return commands;
}

static void write_heading(struct ht_out *out, const char *before, const char *text)
{
    ht_out_text(out, before);
    ht_out_style(out, HT_BOLD);
    ht_out_text(out, text);
    ht_out_style(out, HT_PLAIN);
}

/* The text goes on below where it is too long. */
static void write_beside(struct ht_out *out, const char *option, const char *text)
{
    for (; *text; option = "") {
        const char *space = strlen(text) > TEXT_WIDTH ? memrchr(text, ' ', TEXT_WIDTH + 1) : NULL;
        int length = (int)(space ? (size_t)(space - text) : strlen(text));

        ht_out_format(out, "\n  %-*s  %.*s", OPTION_WIDTH, option, length, text);
        text += length + (space != NULL);
    }
}

static void write_options(const struct ht_command *command, struct ht_out *out)
{
    for (size_t i = 0; i < command->option_count; i++) {
        const struct ht_option *option = &command->options[i];
        char letter[5] = "    ", spelled[128];

        if (option->letter)
            sprintf(letter, "-%c, ", option->letter);

        bool is_long =
            snprintf(spelled, sizeof spelled, "%s--%s%s%s", letter, option->name,
                     option->value ? " " : "", option->value ? option->value : "") > OPTION_WIDTH;
        if (is_long)
            ht_out_format(out, "\n  %s", spelled);
        write_beside(out, is_long ? "" : spelled, option->help);
    }
    ht_out_char(out, '\n');
}

void ht_write_help(const struct ht_command *command, struct ht_out *out)
{
    write_heading(out, "", "Usage:");
    ht_out_format(out, " hetrace %s\n\n%s.\n", command->usage, command->summary);
    if (command->option_count) {
        write_heading(out, "\n", "Options:");
        write_options(command, out);
    }
    write_heading(out, "\n", "Example:");
    ht_out_format(out, "\n  hetrace %s\n", command->example);
}

void ht_write_overview(const struct ht_command *run, struct ht_out *out)
{
    ht_command_list commands = ht_list_commands();

    ht_out_text(out, "hetrace traces " HT_PURPOSE ".\n");
    write_heading(out, "\n", "Usage:");
    ht_out_format(out, "\n  hetrace %s\n      %s\n  hetrace COMMAND [ARGS...]\n", run->usage,
                  run->summary);
    write_heading(out, "\n", "Commands:");
    for (size_t i = 1; i < commands.count; i++)
        ht_out_format(out, "\n  %-11s %s", commands.items[i]->name, commands.items[i]->summary);
    write_heading(out, "\n\n", "Options, each of which is also a variable (HETRACE_NO_DEVICE=1):");
    write_options(run, out);
    write_heading(out, "\n", "Examples:");
    for (size_t i = 0; i < HT_MIN(commands.count, 3U); i++)
        ht_out_format(out, "\n  hetrace %s", commands.items[i]->example);
    ht_out_text(out, "\n\n'hetrace COMMAND --help' describes a command, and 'man hetrace' all.\n"
                     "'hetrace --version' gives the version.\n");
    free(commands.items);
}
