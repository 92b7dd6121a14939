/* Parsing iprof's command line as Ruby's OptionParser does, which is what scripts were tried on. */
#include "compat/thapi/iprof_options.h"

#include "session/text.h"
#include "util/out.h"
#include "util/report.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

/* Options with no letter. */
enum {
    TRACE_OUTPUT = 256,
    ANALYSIS_OUTPUT,
    RANKS,
    PROFILE,
    NO_PROFILE,
    ANALYSIS,
    NO_ANALYSIS,
    FROM_START,
    NOT_FROM_START,
    ARCHIVE,
    NO_ARCHIVE,
    NAME_SIZE,
    METADATA,
    DEBUG,
};

static const struct flag {
    struct option option;
    const char *value;
    const char *help; /* NULL for a default or another spelling */
    const char *why_not;
} flags[] = {
#define FLAG(name, argument, key, ...)                                                             \
    {                                                                                              \
        {name, argument##_argument, NULL, key}, __VA_ARGS__                                        \
    }
    FLAG("tracing-mode", required, 'm', "MODE", "minimal, default or full", NULL),
    FLAG("backends", required, 'b', "LIST", "Of cl, cuda, hip, ze, mpi, omp and itt", NULL),
    FLAG("traced-ranks", required, RANKS, "LIST", "Trace only these ranks; -1 is all", NULL),
    FLAG("no-profile", no, NO_PROFILE, "", "Do not time kernels and copies", NULL),
    FLAG("no-tracing-from-start", no, NOT_FROM_START, "", "Wait for thapi_ctl_start()", NULL),
    FLAG("sample", no, 's', "", "Sample devices' power, clocks and use", NULL),
    FLAG("trace-output", required, TRACE_OUTPUT, "DIR", "Default: in ~/thapi-traces", NULL),
    FLAG("replay", optional, 'r', "[DIR]", "Analyse this trace, or the newest", NULL),
    FLAG("no-analysis", no, NO_ANALYSIS, "", "Only record", NULL),
    FLAG("analysis-output", required, ANALYSIS_OUTPUT, "FILE", "Default: stdout", NULL),
    FLAG("trace", no, 't', "", "Print the events, and not a tally", NULL),
    FLAG("timeline", optional, 'l', "[FILE]", "Write a timeline; default: out.pftrace", NULL),
    FLAG("json", no, 'j', "", "The tally as JSON, in hetrace's form", NULL),
    FLAG("extended", no, 'e', "", "A tally for each thread", NULL),
    FLAG("version", no, 'v', "", "Show the version", NULL),
    FLAG("help", no, 'h', "", "Show this", NULL),
    FLAG("profile", no, PROFILE, "", NULL, NULL),
    FLAG("analysis", no, ANALYSIS, "", NULL, NULL),
    FLAG("tracing-from-start", no, FROM_START, "", NULL, NULL),
    FLAG("trace-from-start", no, FROM_START, "", NULL, NULL),
    FLAG("no-trace-from-start", no, NOT_FROM_START, "", NULL, NULL),
    FLAG("no-archive", no, NO_ARCHIVE, "", NULL, NULL),
    FLAG("kernel-verbose", no, 'k', "", NULL, "a kernel's sizes are shown by -t and -l"),
    FLAG("max-name-size", required, NAME_SIZE, "SIZE", NULL,
         "names fit the terminal; -j cuts none"),
    FLAG("archive", no, ARCHIVE, "", NULL, "the trace is always written out as the program runs"),
    FLAG("metadata", no, METADATA, "", NULL, "the trace does not hold the environment"),
    FLAG("debug", optional, DEBUG, "[LEVEL]", NULL, "there is no log beyond these warnings"),
};

char *ht_iprof_text(struct ht_iprof *iprof, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = ht_format_list(format, arguments);
    const char *kept = ht_map_intern(&iprof->texts, text, strlen(text));
    va_end(arguments);
    free(text);
    return (char *)kept;
}

static void write_help(void)
{
    struct ht_out out;

    ht_out_open(&out, STDOUT_FILENO);
    ht_out_text(&out, "Usage: iprof [OPTIONS] [--] [PROGRAM [ARGS...]]\n\n"
                      "hetrace, with the options of THAPI's iprof.\n\n");
    for (const struct flag *flag = flags; flag < flags + HT_COUNT(flags); flag++) {
        const struct option *option = &flag->option;
        char letter[] = {'-', (char)option->val, ',', '\0'};

        if (flag->help || flag->why_not)
            ht_out_format(&out, "  %3s --%s %-*s%s%s\n", option->val < TRACE_OUTPUT ? letter : "",
                          option->name, 23 - (int)strlen(option->name), flag->value,
                          flag->help ? "" : "No effect: ", flag->help ? flag->help : flag->why_not);
    }
    ht_out_finish(&out);
}

/* hetrace's own names pass as they are. A level after a colon only groups THAPI's tables. */
static bool take_backends(struct ht_iprof *iprof, const char *list, bool quiet)
{
    static const char *const names[][2] = {
        {"cl", "opencl"}, {"omp", "openmp"}, {"cuda", "cuda,cudart"}, {"itt", "marker"}};
    const char *item;

    iprof->apis = NULL;
    for (size_t length; ht_next_item(&list, &item, &length);) {
        size_t size = strcspn(item, ":");
        const char *api = ht_iprof_text(iprof, "%.*s", (int)HT_MIN(length, size), item);

        for (size_t i = 0; i < HT_COUNT(names); i++)
            api = strcasecmp(api, names[i][0]) == 0 ? names[i][1] : api;
        if (strcasecmp(api, "cxi") != 0)
            iprof->apis = ht_iprof_text(iprof, "%s%s%s", iprof->apis ? iprof->apis : "",
                                        iprof->apis ? "," : "", api);
        else if (!quiet)
            ht_report("iprof's backend cxi cannot be honoured: network counters are not sampled");
    }
    return iprof->apis || HT_FAIL("--backends names nothing that can be traced");
}

struct recording {
    char *mode, *ranks;
    bool no_device, stopped, telemetry;
};

static void take(struct ht_iprof *iprof, struct recording *recording, int key, char *value)
{
    if (key == 'm')
        recording->mode = value;
    else if (key == RANKS)
        recording->ranks = ht_list_matches(value, "-1") ? NULL : value;
    else if (key == PROFILE || key == NO_PROFILE)
        recording->no_device = key == NO_PROFILE;
    else if (key == FROM_START || key == NOT_FROM_START)
        recording->stopped = key == NOT_FROM_START;
    else if (key == ANALYSIS || key == NO_ANALYSIS)
        iprof->no_analysis = key == NO_ANALYSIS;
    else if (key == TRACE_OUTPUT)
        iprof->trace_output = value;
    else if (key == ANALYSIS_OUTPUT)
        iprof->analysis_output = value;
    else if (key == 'r')
        iprof->replay = value;
    else if (key == 'l')
        iprof->timeline = value ? value : "out.pftrace";
    recording->telemetry |= key == 's';
    iprof->replays |= key == 'r';
    iprof->prints |= key == 't';
    iprof->json |= key == 'j';
    iprof->extended |= key == 'e';
}

static void add_recording(struct ht_iprof *iprof, const struct recording *recording)
{
    char *words[] = {
        recording->mode ? ht_iprof_text(iprof, "--mode=%s", recording->mode) : NULL,
        recording->ranks ? ht_iprof_text(iprof, "--ranks=%s", recording->ranks) : NULL,
        iprof->apis ? ht_iprof_text(iprof, "--api=%s", iprof->apis) : NULL,
        recording->no_device ? "--no-device" : NULL,
        recording->stopped ? "--no-tracing-from-start" : NULL,
        recording->telemetry ? "--telemetry" : NULL,
    };

    for (size_t i = 0; i < HT_COUNT(words); i++) {
        if (words[i])
            HT_PUSH(iprof->recording, words[i]);
    }
}

/* A value that may be left out is the next word, unless that is an option; or for a level, no
 * number. */
static char *value_of(const struct flag *flag, char **argv)
{
    char *next = argv[optind];

    if (optarg || flag->option.has_arg != optional_argument || !next || next[0] == '-' ||
        (flag->option.val == DEBUG && !ht_list_matches("[0-9]", next)))
        return optarg;
    optind++;
    return next;
}

static enum ht_iprof_parsed parse(struct ht_iprof *iprof, int argc, char **argv, bool quiet)
{
    struct option options[HT_COUNT(flags) + 1] = {0};
    struct recording recording = {0};

    for (size_t i = 0; i < HT_COUNT(flags); i++)
        options[i] = flags[i].option;
    for (int key; (key = getopt_long(argc, argv, "-:m:b:sr::tl::jevhk", options, NULL)) != -1;) {
        const struct flag *flag = flags;

        while (flag < flags + HT_COUNT(flags) && flag->option.val != key)
            flag++;
        if (key == 1) {
            HT_PUSH(iprof->program, optarg);
        } else if (flag == flags + HT_COUNT(flags)) {
            ht_report(key == ':' ? "iprof's %s needs a value"
                                 : "iprof has no option '%s'; if it is the program's, put -- "
                                   "before the program",
                      key == '?' && optopt && optopt < TRACE_OUTPUT
                          ? ht_iprof_text(iprof, "-%c", optopt)
                          : argv[optind - 1]);
            return HT_IPROF_REFUSED;
        } else if (key == 'h' || key == 'v') {
            key == 'h' ? write_help() : (void)dprintf(STDOUT_FILENO, "hetrace " HT_VERSION "\n");
            return HT_IPROF_ANSWERED;
        } else if (key != 'b') {
            take(iprof, &recording, key, value_of(flag, argv));
            if (flag->why_not && !quiet)
                ht_report("iprof's --%s cannot be honoured: %s", flag->option.name, flag->why_not);
        } else if (!take_backends(iprof, optarg, quiet)) {
            return HT_IPROF_REFUSED;
        }
    }
    while (optind < argc)
        HT_PUSH(iprof->program, argv[optind++]);
    add_recording(iprof, &recording);
    return iprof->replays || iprof->program.count ||
                   HT_FAIL("no program was given; see 'iprof --help'")
               ? HT_IPROF_RUN
               : HT_IPROF_REFUSED;
}

enum ht_iprof_parsed ht_iprof_parse(struct ht_iprof *iprof, char **words, bool quiet)
{
    ht_words argv = {0};

    *iprof = (struct ht_iprof){0};
    HT_PUSH(argv, "iprof");
    do {
        HT_PUSH(argv, *words);
    } while (*words++);

    enum ht_iprof_parsed parsed = parse(iprof, (int)argv.count - 1, argv.items, quiet);
    free(argv.items);
    return parsed;
}

void ht_iprof_free(struct ht_iprof *iprof)
{
    free(iprof->recording.items);
    free(iprof->program.items);
    ht_map_free(&iprof->texts);
}
