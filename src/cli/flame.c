/* `hetrace flame`. */
#include "analysis/flame/flame.h"

#include "cli/command.h"
#include "cli/times.h"
#include "reader/samples.h"
#include "session/text.h"
#include "util/output.h"

enum { OUTPUT, WEIGHT, STATE, BY, LINES, FROM, TO };

static const struct ht_option options[] = {
    [OUTPUT] = {"output", "FILE", "X.svg, X.folded, or - for folded stacks on stdout", 'o', false},
    [WEIGHT] = {"weight", "samples|device",
                "Samples, which is the default if there are any, or device time", 0, false},
    [STATE] = {"state", "all|running|waiting", "Only the samples of threads in this state", 0,
               false},
    [BY] = {"by", "rank|process|thread", "A branch for each", 0, false},
    [LINES] = {"lines", NULL, "A frame for each source line, not for each function", 0, false},
    [FROM] = {"from", "TIME", "Start here: 1.5s or 20ms into the run, or a time_ns", 0, false},
    [TO] = {"to", "TIME", "Stop here", 0, false},
};

static const char *const weights[] = {"samples", "device"};
static const char *const states[] = {"all", "running", "waiting"};
static const char *const keys[] = {"", "rank", "process", "thread"};

static bool parse(char *const *values, struct ht_flame_options *wanted)
{
    const char *path = values[OUTPUT];
    int weight = ht_option_choice("weight", values[WEIGHT], weights, HT_COUNT(weights), 0);
    int state = ht_option_choice("state", values[STATE], states, HT_COUNT(states), 0);
    int by = ht_option_choice("by", values[BY], keys, HT_COUNT(keys), 0);

    if (weight < 0 || state < 0 || by < 0)
        return false;
    *wanted = (struct ht_flame_options){weight, state, by, values[LINES], 0, UINT64_MAX};
    if (state && weight == HT_FLAME_DEVICE)
        return HT_FAIL("--state chooses among samples, so it does not go with --weight device");
    if (!path)
        return HT_FAIL("flame needs a file to write: -o FILE.svg or -o FILE.folded");
    return strcmp(path, "-") == 0 || ht_has_extension(path, ".svg") ||
           ht_has_extension(path, ".folded") ||
           HT_FAIL("cannot tell a format from the name %s; end it in .svg or .folded", path);
}

static bool write_file(const struct ht_flame *flame, const char *title, const char *path)
{
    struct ht_out out;

    if (!ht_output_open(&out, path))
        return false;
    if (ht_has_extension(path, ".svg"))
        ht_flame_write_svg(flame, title, &out);
    else
        ht_flame_write_folded(flame, &out);
    return ht_output_close(&out, path);
}

static const char *why_empty(char *const *values, const struct ht_flame *flame, bool has_samples)
{
    if (values[FROM] || values[TO] || (values[STATE] && has_samples))
        return "nothing matches the options";
    if (flame->options.weight == HT_FLAME_SAMPLES)
        return "the trace has no samples; record with --sample HZ";
    return values[WEIGHT] ? "the trace has no device work"
                          : "the trace has no samples or device work; record with --sample HZ";
}

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    struct ht_flame_options wanted;
    struct ht_trace *trace = parse(values, &wanted) ? ht_trace_open(arguments->trace) : NULL;
    bool ok = trace && ht_window_parse(values[FROM], values[TO], trace->start_ns, &wanted.from_ns,
                                       &wanted.to_ns);

    if (ok) {
        bool has_samples = ht_trace_has_samples(trace);
        struct ht_flame flame;

        if (!values[WEIGHT] && !values[STATE] && !has_samples)
            wanted.weight = HT_FLAME_DEVICE;
        ht_flame_build(&flame, trace, &wanted);
        ht_trace_conclude(trace);
        if (!ht_flame_total(&flame))
            ht_report("the graph is empty: %s", why_empty(values, &flame, has_samples));
        ok = write_file(&flame, arguments->trace, values[OUTPUT]);
        ht_flame_free(&flame);
    }
    if (trace)
        ht_trace_close(trace);
    return ok ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "flame",
    .usage = "flame DIR -o FILE [OPTIONS]",
    .summary = "Draw a flame graph of samples, or of device time",
    .example = "flame run1 -o run1.svg --state running --lines",
    .place = 80,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
