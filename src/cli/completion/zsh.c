/* Completion for zsh. The script works from a folder of $fpath, and when it is sourced. */
#include "cli/completion/completion.h"

static const char dispatch[] = "    )\n"
                               "    local dashes=${words[(i)--]} command\n"
                               "    if ((dashes < CURRENT)); then\n"
                               "        shift $dashes words\n"
                               "        ((CURRENT -= dashes))\n"
                               "        _normal\n"
                               "        return\n"
                               "    elif [[ $words[2] != -* ]]; then\n"
                               "        ((CURRENT > 2)) && command=$words[2] || command=help\n"
                               "        shift words\n"
                               "        ((CURRENT--))\n"
                               "    fi\n"
                               "    case $command in\n"
                               "    help) _describe command summaries ;;\n";

static const char ending[] = "    esac\n"
                             "}\n\n"
                             "if [[ $funcstack[1] == _hetrace ]]; then\n"
                             "    _hetrace \"$@\"\n"
                             "else\n"
                             "    compdef _hetrace hetrace\n"
                             "fi\n";

static void write_action(struct ht_out *out, struct ht_offer offer)
{
    static const char *const actions[] = {" ", "_files", "_files -/", "(", "_values -s , value "};

    ht_out_format(out, ":%s%s%s", actions[offer.kind], offer.words,
                  offer.kind == HT_OFFER_WORD ? ")" : "");
}

static void write_option(const struct ht_option *option, bool by_letter, struct ht_out *out)
{
    ht_out_format(out, " \\\n        '%s", option->repeats ? "*" : "");
    if (by_letter)
        ht_out_format(out, "-%c%s[", option->letter, option->value ? "+" : "");
    else
        ht_out_format(out, "--%s%s[", option->name, option->value ? "=" : "");
    ht_out_for_shell(out, option->help, "[]\\");
    ht_out_char(out, ']');
    if (option->value) {
        ht_out_format(out, ":%s", option->value);
        write_action(out, ht_option_offer(option));
    }
    ht_out_char(out, '\'');
}

static void write_command(const struct ht_command *command, struct ht_out *out)
{
    struct ht_offer operand = ht_operand_offer(command);

    ht_out_format(out, "    '%s') _arguments '--help[Describe the command]'", command->name);
    if (!command->name[0])
        ht_out_text(out, " '--version[Give the version]'");
    for (size_t i = 0; i < command->option_count; i++) {
        write_option(&command->options[i], false, out);
        if (command->options[i].letter)
            write_option(&command->options[i], true, out);
    }
    if (operand.kind != HT_OFFER_NOTHING) {
        ht_out_text(out, " \\\n        ':argument");
        write_action(out, operand);
        ht_out_text(out, command->operand == HT_OPERAND_PAIR ? "' ':trace:_files'" : "'");
    }
    ht_out_text(out, " ;;\n");
}

void ht_complete_zsh(const ht_command_list *commands, struct ht_out *out)
{
    ht_out_text(out, "#compdef hetrace\n# Made by `hetrace completion zsh`.\n\n"
                     "_hetrace() {\n    local -a summaries=(\n        'help:Describe a command'\n");
    for (size_t i = 1; i < commands->count; i++) {
        ht_out_format(out, "        '%s:", commands->items[i]->name);
        ht_out_for_shell(out, commands->items[i]->summary, "");
        ht_out_text(out, "'\n");
    }
    ht_out_text(out, dispatch);
    HT_EACH (command, *commands)
        write_command(*command, out);
    ht_out_text(out, ending);
}
