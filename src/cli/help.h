/* What the commands' tables say, for --help, the manual page and the shells' completion. */
#ifndef HT_CLI_HELP_H
#define HT_CLI_HELP_H

#include "cli/command.h"
#include "util/memory.h"

#define HT_PURPOSE "the GPU, MPI and OpenMP calls of an unmodified program"

/* In the order of the help, which begins with the one that has no name. The caller frees it. */
typedef HT_VECTOR(const struct ht_command *) ht_command_list;
ht_command_list ht_list_commands(void);

/* `run` is the command that has no name. */
void ht_write_overview(const struct ht_command *run, struct ht_out *out);
void ht_write_help(const struct ht_command *command, struct ht_out *out);

#endif
