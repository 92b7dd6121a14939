/* `hetrace repair`. */
#include "launch/repair.h"

#include "cli/command.h"

#include <unistd.h>

static int run(const struct ht_arguments *arguments)
{
    struct ht_out out;

    ht_out_open(&out, STDOUT_FILENO);

    bool repaired = ht_repair(arguments->trace, &out);
    return ht_out_finish(&out) && repaired ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "repair",
    .usage = "repair DIR",
    .summary = "Make a trace that was cut off readable by any CTF reader",
    .example = "repair run1",
    .place = 130,
    .operand = HT_OPERAND_TRACE,
    .run = run,
};
HT_REGISTER(commands, command);
