/* What the writers of the shells' completion scripts share. */
#ifndef HT_CLI_COMPLETION_H
#define HT_CLI_COMPLETION_H

#include "cli/help.h"

/* What can be offered for an option's value, or for an operand. */
struct ht_offer {
    enum { HT_OFFER_NOTHING, HT_OFFER_FILES, HT_OFFER_FOLDERS, HT_OFFER_WORD, HT_OFFER_LIST } kind;
    char words[256]; /* parted by spaces. A list is several of them, parted by commas */
};

struct ht_offer ht_option_offer(const struct ht_option *option);

/* For the first operand. A second one is a file or a folder. */
struct ht_offer ht_operand_offer(const struct ht_command *command);

/* Writes text that is within single quotes, with a backslash before each of `special`. */
void ht_out_for_shell(struct ht_out *out, const char *text, const char *special);

void ht_complete_bash(const ht_command_list *commands, struct ht_out *out);
void ht_complete_zsh(const ht_command_list *commands, struct ht_out *out);
void ht_complete_fish(const ht_command_list *commands, struct ht_out *out);

#endif
