/* `hetrace completion`, and what the commands' tables have to offer. */
#include "cli/completion/completion.h"

#include "schema/catalog.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

static struct ht_offer offer_choices(const char *choices, bool several)
{
    struct ht_offer offer = {.kind = several ? HT_OFFER_LIST : HT_OFFER_WORD};

    snprintf(offer.words, sizeof offer.words, "%.*s", (int)strcspn(choices, " "), choices);
    for (char *bar = offer.words; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return offer;
}

static struct ht_offer offer_apis(void)
{
    struct ht_offer offer = {HT_OFFER_LIST, "all"};

    /* The first API is the tracer's own, which is not for choosing. */
    for (unsigned api = 1; api < ht_api_count; api++) {
        size_t used = strlen(offer.words);

        snprintf(offer.words + used, sizeof offer.words - used, " %s", ht_api_names[api]);
    }
    return offer;
}

struct ht_offer ht_option_offer(const struct ht_option *option)
{
    const char *value = option->value ? option->value : "";

    if (strcmp(option->name, "api") == 0)
        return offer_apis();
    if (islower(value[0]))
        return offer_choices(value, option->repeats);
    if (strcmp(value, "FILE") == 0 || strcmp(value, "LIBRARY") == 0)
        return (struct ht_offer){.kind = HT_OFFER_FILES};
    return (struct ht_offer){.kind = strcmp(value, "DIR") ? HT_OFFER_NOTHING : HT_OFFER_FOLDERS};
}

struct ht_offer ht_operand_offer(const struct ht_command *command)
{
    if (command->operand == HT_OPERAND_NONE || command->operand == HT_OPERAND_PROGRAM)
        return (struct ht_offer){.kind = HT_OFFER_NOTHING};

    /* Files too, since another tool's trace may be one. */
    const char *first = command->usage + strlen(command->name) + 1;
    return islower(*first) ? offer_choices(first, false)
                           : (struct ht_offer){.kind = HT_OFFER_FILES};
}

void ht_out_for_shell(struct ht_out *out, const char *text, const char *special)
{
    for (; *text; text++) {
        ht_out_repeat(out, '\\', strchr(special, *text) != NULL);
        ht_out_bytes(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
}

static const char *const shells[] = {"bash", "zsh", "fish"};
static void (*const writers[])(const ht_command_list *, struct ht_out *) = {
    ht_complete_bash, ht_complete_zsh, ht_complete_fish};

static int run(const struct ht_arguments *arguments)
{
    int shell = ht_word_choice("the shell", arguments->trace, shells, HT_COUNT(shells), 0);
    struct ht_out out;

    if (shell < 0)
        return HT_EXIT_USAGE;

    ht_command_list commands = ht_list_commands();
    ht_out_open(&out, STDOUT_FILENO);
    writers[shell](&commands, &out);
    free(commands.items);
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "completion",
    .usage = "completion bash|zsh|fish",
    .summary = "Print a script with which a shell completes hetrace's arguments",
    .example = "completion bash > ~/.local/share/bash-completion/completions/hetrace",
    .place = 210,
    .operand = HT_OPERAND_WORD,
    .run = run,
};
HT_REGISTER(commands, command);
