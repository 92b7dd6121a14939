/* Completion for fish. */
#include "cli/completion/completion.h"

static const char opening[] =
    "# Made by `hetrace completion fish`.\n\n"
    "# Whether the line is of this command, or of none, and has not come to a program.\n"
    "function __hetrace_in\n"
    "    set -l words (commandline -opc)\n"
    "    set -l name (string match -rv -- '^-' $words[2])\n"
    "    not contains -- -- $words; and test \"$name\" = \"$argv\"\n"
    "end\n\n"
    "function __hetrace_after\n"
    "    test (count (commandline -opc)) = $argv[1]\n"
    "end\n\n"
    "function __hetrace_program\n"
    "    set -l words (commandline -opc)\n"
    "    set -l dashes (contains -i -- -- $words); or return\n"
    "    set -e words[1..$dashes]\n"
    "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
    "end\n\n"
    "function __hetrace_list\n"
    "    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' |\n"
    "        string replace -r -- '[^,]*$' '')\n"
    "    printf '%s\\n' \"$before\"$argv\n"
    "end\n\n"
    "complete -c hetrace -f -a '(__hetrace_program)'\n"
    "complete -c hetrace -n 'not contains -- -- (commandline -opc)' -l help\n"
    "complete -c hetrace -n '__hetrace_after 1' -l version -d 'Give the version'\n"
    "complete -c hetrace -n '__hetrace_after 1' -a help -d 'Describe a command'\n";

static void write_offer(struct ht_out *out, struct ht_offer offer)
{
    static const char *const flags[] = {" -f", " -F", " -f -a '(__fish_complete_directories)'",
                                        " -f -a '", " -f -a '(__hetrace_list "};

    ht_out_format(out, "%s%s%s", flags[offer.kind], offer.words,
                  offer.kind == HT_OFFER_WORD   ? "'"
                  : offer.kind == HT_OFFER_LIST ? ")'"
                                                : "");
}

static void write_description(struct ht_out *out, const char *text)
{
    ht_out_text(out, " -d '");
    ht_out_for_shell(out, text, "\\");
    ht_out_text(out, "'\n");
}

static void write_condition(struct ht_out *out, const struct ht_command *command, const char *more)
{
    ht_out_format(out, "complete -c hetrace -n '__hetrace_in %s%s'", command->name, more);
}

static void write_command(const struct ht_command *command, struct ht_out *out)
{
    struct ht_offer operand = ht_operand_offer(command);
    bool is_word = operand.kind == HT_OFFER_WORD;

    ht_out_char(out, '\n');
    if (command->name[0]) {
        ht_out_format(out, "complete -c hetrace -n '__hetrace_after 1; or __hetrace_in help' -a %s",
                      command->name);
        write_description(out, command->summary);
    }
    if (operand.kind != HT_OFFER_NOTHING) {
        write_condition(out, command, is_word ? "; and __hetrace_after 2" : "");
        write_offer(out, operand);
        ht_out_char(out, '\n');
    }
    if (is_word && command->operand == HT_OPERAND_PAIR) {
        write_condition(out, command, "; and not __hetrace_after 2");
        ht_out_text(out, " -F\n");
    }
    for (size_t i = 0; i < command->option_count; i++) {
        const struct ht_option *option = &command->options[i];

        write_condition(out, command, "");
        if (option->letter)
            ht_out_format(out, " -s %c", option->letter);
        ht_out_format(out, " -l %s%s", option->name, option->value ? " -r" : "");
        if (option->value)
            write_offer(out, ht_option_offer(option));
        write_description(out, option->help);
    }
}

void ht_complete_fish(const ht_command_list *commands, struct ht_out *out)
{
    ht_out_text(out, opening);
    HT_EACH (command, *commands)
        write_command(*command, out);
}
