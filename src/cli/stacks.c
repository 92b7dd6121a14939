/* `hetrace stacks`. */
#include "inspect/stacks/stacks.h"

#include "cli/command.h"

#include <unistd.h>

static const struct ht_option options[] = {
    {"format", "text|json", "The default is text", 0, false},
};

#ifdef HT_HAVE_LIBDW
static int run(const struct ht_arguments *arguments)
{
    static const char *const formats[] = {"text", "json"};
    int format = ht_option_choice("format", arguments->values[0], formats, HT_COUNT(formats), 0);
    struct ht_stacks stacks = {0};
    struct ht_out out;
    bool ok = format >= 0 && ht_stacks_gather(&stacks, arguments->trace);

    /* Where something could not be seen, the reason has been given. */
    if (ok && !stacks.root.threads) {
        if (stacks.complete)
            ht_report("no process of the run in %s is left; 'hetrace explain' says how it ended",
                      arguments->trace);
        ok = false;
    }
    if (ok) {
        ht_out_open(&out, STDOUT_FILENO);
        (format ? ht_stacks_write_json : ht_stacks_write_text)(&stacks, &out);
        ok = ht_out_finish(&out);
    }
    ht_stacks_free(&stacks);
    return ok ? 0 : HT_EXIT_USAGE;
}
#else
static int run(const struct ht_arguments *arguments)
{
    (void)arguments;
    ht_report("this hetrace was built without libdw, which stacks needs");
    return HT_EXIT_USAGE;
}
#endif

static const struct ht_command command = {
    .name = "stacks",
    .usage = "stacks DIR [OPTIONS]",
    .summary = "Show where every thread of a running job is, as one tree",
    .example = "stacks run1",
    .place = 120,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
