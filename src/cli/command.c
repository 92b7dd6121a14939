/* The option parser. A long option must be spelled out, so that adding one breaks no script. */
#include "cli/command.h"

#include "cli/help.h"
#include "session/spelling.h"

#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

void ht_survive_closed_pipe(void)
{
    signal(SIGPIPE, SIG_IGN);
}

static int write_help(const struct ht_command *command)
{
    struct ht_out out;

    ht_survive_closed_pipe();
    ht_out_open(&out, STDOUT_FILENO);
    ht_write_help(command, &out);
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

/* Sets `attached` to a value given as --name=VALUE or -nVALUE. */
static const struct ht_option *find_option(const struct ht_command *command, const char *word,
                                           const char **attached)
{
    size_t length = strcspn(word, "=");

    for (size_t i = 0; i < command->option_count; i++) {
        const struct ht_option *option = &command->options[i];

        if (word[1] == '-' && length == 2 + strlen(option->name) &&
            strncmp(word + 2, option->name, length - 2) == 0) {
            *attached = word[length] ? word + length + 1 : NULL;
            return option;
        }
        if (word[1] == option->letter) {
            *attached = word[2] ? word + 2 + (word[2] == '=') : NULL;
            return option;
        }
    }
    return NULL;
}

static bool refuse_option(const struct ht_command *command, const char *word)
{
    const char *names[HT_MAX_OPTIONS + 2] = {"help", command->name[0] ? "" : "version"};
    const char *name = word + strspn(word, "-");

    for (size_t i = 0; i < command->option_count; i++)
        names[i + 2] = command->options[i].name;

    struct ht_hint hint =
        ht_did_you_mean(name, strcspn(name, "="), "--", names, command->option_count + 2);
    return HT_FAIL("unknown option '%s'%s; see 'hetrace %s%s--help'", word, hint.text,
                   command->name, command->name[0] ? " " : "");
}

/* Moves `argv` on past a value that is a word of its own. */
static bool take_option(const struct ht_command *command, char ***argv,
                        struct ht_arguments *arguments)
{
    const char *word = **argv, *value;
    const struct ht_option *option = find_option(command, word, &value);

    if (!option)
        return refuse_option(command, word);
    if (!option->value && value)
        return HT_FAIL("--%s takes no value", option->name);
    if (option->value && !value && (*argv)[1] && strcmp((*argv)[1], "--") != 0)
        value = *++*argv;
    if (option->value && (!value || !value[0]))
        return HT_FAIL("--%s needs a value: %s", option->name, option->value);

    char **slot = &arguments->values[option - command->options];
    char *earlier = *slot;
    *slot = earlier && option->repeats ? ht_format("%s,%s", earlier, value)
                                       : ht_format("%s", value ? value : "1");
    free(earlier);
    return true;
}

static bool take_operand(const struct ht_command *command, const char *word,
                         struct ht_arguments *arguments)
{
    if (command->operand == HT_OPERAND_PROGRAM)
        return HT_FAIL("put -- before the program: hetrace %s", command->usage);
    if (command->operand == HT_OPERAND_NONE ||
        (command->operand == HT_OPERAND_PAIR ? arguments->second : arguments->trace))
        return HT_FAIL("unexpected argument '%s'; usage: hetrace %s", word, command->usage);
    *(arguments->trace ? &arguments->second : &arguments->trace) = word;
    return true;
}

enum parsed { PARSED, WANTS_HELP, REFUSED };

static enum parsed parse(const struct ht_command *command, char **argv,
                         struct ht_arguments *arguments)
{
    for (bool options = true; *argv && !arguments->program; argv++) {
        if (options && (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0))
            return WANTS_HELP;
        if (options && strcmp(*argv, "--") == 0) {
            options = false;
            arguments->program = command->operand == HT_OPERAND_PROGRAM ? argv + 1 : NULL;
        } else if (options && (*argv)[0] == '-' && (*argv)[1]
                       ? !take_option(command, &argv, arguments)
                       : !take_operand(command, *argv, arguments)) {
            return REFUSED;
        }
    }
    if (command->operand == HT_OPERAND_NONE || arguments->trace ||
        (arguments->program && arguments->program[0]))
        return PARSED;
    ht_report("no %s was given; usage: hetrace %s",
              command->operand == HT_OPERAND_TRACE     ? "trace"
              : command->operand == HT_OPERAND_PROGRAM ? "program"
                                                       : "argument",
              command->usage);
    return REFUSED;
}

/* Any lower status could be the program's own. */
static bool would_run_program(const struct ht_command *command, char **argv)
{
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    return command->operand == HT_OPERAND_PROGRAM && (command->name[0] || *argv);
}

int ht_command_run(const struct ht_command *command, char **argv)
{
    struct ht_arguments arguments = {0};
    enum parsed parsed = parse(command, argv, &arguments);
    int status = would_run_program(command, argv) ? HT_EXIT_CANNOT_START : HT_EXIT_USAGE;

    if (parsed != REFUSED)
        status = parsed == WANTS_HELP ? write_help(command) : command->run(&arguments);
    for (size_t i = 0; i < HT_MAX_OPTIONS; i++)
        free(arguments.values[i]);
    return status;
}

int ht_word_choice(const char *what, const char *value, const char *const *words, size_t count,
                   int otherwise)
{
    char known[256] = "";
    int used = 0;

    for (size_t i = 0; value && i < count; i++) {
        if (strcasecmp(value, words[i]) == 0)
            return (int)i;
        if (words[i][0])
            used += sprintf(known + used, "%s%s",
                            !used           ? ""
                            : i + 1 < count ? ", "
                                            : " or ",
                            words[i]);
    }
    if (value)
        ht_report("%s cannot be '%s'%s; use %s", what, value,
                  ht_did_you_mean(value, strlen(value), "", words, count).text, known);
    return value ? -1 : otherwise;
}

int ht_option_choice(const char *option, const char *value, const char *const *words, size_t count,
                     int otherwise)
{
    char what[64];

    snprintf(what, sizeof what, "--%s", option);
    return ht_word_choice(what, value, words, count, otherwise);
}
