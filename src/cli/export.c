/* `hetrace export`. */
#include "cli/export.h"

#include "cli/command.h"
#include "session/text.h"

#include <sys/stat.h>

HT_REGISTRY(exporters);

static const struct ht_option options[] = {
    {"output", "FILE", "X.rpd (RPD's database), X.pstats (Python's profile) or X.ctf", 'o', false},
};

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int run(const struct ht_arguments *arguments)
{
    const char *path = arguments->values[0];
    const struct ht_exporter *exporter;

    if (!path) {
        ht_report("export needs a file to write: -o FILE");
        return HT_EXIT_USAGE;
    }
    if (is_same_file(arguments->trace, path)) {
        ht_report("cannot export %s into itself", path);
        return HT_EXIT_USAGE;
    }
    HT_EACH_REGISTERED (exporter, exporters) {
        if (ht_has_extension(path, exporter->extension)) {
            struct ht_trace *trace = ht_trace_open(arguments->trace);
            bool ok = trace && exporter->write(trace, path);

            if (trace)
                ht_trace_close(trace);
            return ok ? 0 : HT_EXIT_USAGE;
        }
    }

    char known[128] = "", *end = known;
    HT_EACH_REGISTERED (exporter, exporters)
        end = stpcpy(stpcpy(end, " "), exporter->extension);
    ht_report("cannot tell a format from the name %s; this build writes%s", path, known);
    return HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "export",
    .usage = "export DIR -o FILE",
    .summary = "Write a trace in another tool's format",
    .example = "export run1 -o run1.rpd",
    .place = 90,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
