/* Completion for bash. It works without the bash-completion package, and better with it. */
#include "cli/completion/completion.h"

static const char logic[] =
    "_hetrace() {\n"
    "    local word=${2#=} before=$3 command='' kind words options i\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
    "        if declare -F _command_offset >/dev/null; then\n"
    "            _command_offset $((i + 1))\n"
    "        elif ((i + 1 == COMP_CWORD)); then\n"
    "            compopt -o filenames\n"
    "            mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
    "        else\n"
    "            compopt -o default\n"
    "        fi\n"
    "        return\n"
    "    done\n"
    "    ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == -* ]] || command=${COMP_WORDS[1]}\n"
    "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    _hetrace_value \"$command $before\" || {\n"
    "        _hetrace_command \"$command\"\n"
    "        [[ $kind == word && $before != \"${command:-$1}\" ]] && kind=files\n"
    "        [[ $word == -* || $kind == nothing || ${command:-$before} == -* ]] &&\n"
    "            kind=word words=$options\n"
    "    }\n"
    "    case $kind in\n"
    "    files) compopt -o default ;;\n"
    "    folders) compopt -o dirnames ;;\n"
    "    word) mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\") ;;\n"
    "    list)\n"
    "        before=${word%\"${word##*,}\"}\n"
    "        mapfile -t COMPREPLY < <(compgen -P \"$before\" -W \"$words\" -- \"${word##*,}\")\n"
    "        ;;\n"
    "    esac\n"
    "}\n"
    "complete -F _hetrace hetrace\n";

static void write_offer(struct ht_out *out, struct ht_offer offer)
{
    static const char *const kinds[] = {"nothing", "files", "folders", "word", "list"};

    ht_out_format(out, "kind=%s words='%s'", kinds[offer.kind], offer.words);
}

static void write_values(const struct ht_command *command, struct ht_out *out)
{
    for (size_t i = 0; i < command->option_count; i++) {
        const struct ht_option *option = &command->options[i];

        if (!option->value)
            continue;
        ht_out_format(out, "    '%s --%s'", command->name, option->name);
        if (option->letter)
            ht_out_format(out, " | '%s -%c'", command->name, option->letter);
        ht_out_text(out, ") ");
        write_offer(out, ht_option_offer(option));
        ht_out_text(out, " ;;\n");
    }
}

static void write_command(const ht_command_list *commands, const struct ht_command *command,
                          struct ht_out *out)
{
    ht_out_text(out, command->name[0] ? "    " : "    '' | help");
    ht_out_format(out, "%s) options='--help%s", command->name,
                  command->name[0] ? "" : " --version");
    for (size_t i = 0; i < command->option_count; i++)
        ht_out_format(out, " --%s", command->options[i].name);
    ht_out_text(out, command->operand == HT_OPERAND_PROGRAM ? " --' " : "' ");
    if (command->name[0]) {
        write_offer(out, ht_operand_offer(command));
    } else {
        ht_out_text(out, "kind=word words='help");
        for (size_t i = 1; i < commands->count; i++)
            ht_out_format(out, " %s", commands->items[i]->name);
        ht_out_char(out, '\'');
    }
    ht_out_text(out, " ;;\n");
}

void ht_complete_bash(const ht_command_list *commands, struct ht_out *out)
{
    ht_out_text(out,
                "# Made by `hetrace completion bash`.\n\n_hetrace_value() {\n    case $1 in\n");
    HT_EACH (command, *commands)
        write_values(*command, out);
    ht_out_text(out, "    *) return 1 ;;\n    esac\n}\n\n_hetrace_command() {\n    case $1 in\n");
    HT_EACH (command, *commands)
        write_command(commands, *command, out);
    ht_out_text(out, "    esac\n}\n\n");
    ht_out_text(out, logic);
}
