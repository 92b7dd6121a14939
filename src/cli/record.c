/* `hetrace -- PROGRAM` and `hetrace record`. */
#include "analysis/tally.h"
#include "cli/command.h"
#include "launch/child.h"
#include "launch/companion.h"
#include "launch/deputy.h"
#include "launch/preload.h"
#include "launch/program.h"
#include "launch/signals.h"
#include "launch/unmatched.h"
#include "reader/progress.h"
#include "session/deputy.h"
#include "session/text.h"
#include "util/signal_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <unistd.h>

static const struct ht_option options[] = {
    {"output", "DIR", "Keep the trace in DIR", 'o', false},
    {"force", NULL, "Replace another run's trace in DIR", 0, false},
    {"api", "LIST", "Trace only these APIs; 'hetrace doctor' names them", 0, true},
    {"mode", "minimal|default|full", "Launches, transfers and waits; all but polling calls; or all",
     0, false},
    {"only", "GLOB", "Record only the functions that match", 0, true},
    {"skip", "GLOB", "Leave out the functions that match", 0, true},
    {"ranks", "LIST", "Trace only these ranks, such as 0,4-7", 0, true},
    {"no-device", NULL, "Do not time kernels and copies", 0, false},
    {"no-tracing-from-start", NULL, "Wait for hetrace_start() or 'hetrace ctl start'", 0, false},
    {"ring", "SIZE", "Keep only each thread's newest SIZE, such as 16M", 0, false},
    {"max-size", "SIZE", "Stop storing at SIZE, and count what is lost", 0, false},
    {"compress", NULL, "Store the trace compressed", 0, false},
    {"hang-timeout", "SECONDS", "Explain a hang that lasts this long, and end the job", 0, false},
    {"tools", "LIBRARY", "Load tools that use <hetrace/buffer.h>", 0, true},
    {"use-libomp", NULL, "Run a gcc-built program on LLVM's OpenMP runtime", 0, false},
    {"transport", "file|lttng", "Write files (the default), or record through LTTng-UST", 0, false},
    {"python", "calls", "Record every Python call", 0, false},
    {"sample", "HZ", "Sample every thread's stack, native and Python, HZ times a second", 0, false},
    {"telemetry", NULL, "Sample CPU, memory, and devices' power, clocks and use", 0, false},
    {"dump", "sources|buffers", "Keep OpenCL sources, buffers or both in the trace; needs -o", 0,
     true},
    {"dump-kernels", "GLOB", "Keep the buffers of only the kernels that match", 0, true},
    {"dump-launches", "LIST", "Which launches of each: 1 (the default), 2,5-9 or all", 0, true},
};

/* The library knows only variables, so that it works the same with no launcher. */
static void export_options(const struct ht_arguments *arguments)
{
    for (size_t i = 0; i < HT_COUNT(options); i++) {
        char *variable = ht_format("HETRACE_%s", options[i].name);

        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper(*c));
        if (arguments->values[i])
            setenv(variable, arguments->values[i], 1);
        free(variable);
    }
}

static int refuse_program(const char *name, int error)
{
    bool missing = error == -ENOENT;

    if (missing && !strchr(name, '/'))
        ht_report("cannot run %s: command not found", name);
    else
        ht_report("cannot run %s: %s", name,
                  missing && ht_exists(name) ? "its interpreter is missing" : strerror(-error));
    return missing ? HT_EXIT_NOT_FOUND : HT_EXIT_CANNOT_EXECUTE;
}

static struct ht_config config;

HT_REGISTRY(companions);

static bool start_companions(struct ht_meeting *meeting)
{
    const struct ht_companion *companion;

    HT_EACH_REGISTERED (companion, companions) {
        if (companion->before && !companion->before(&config, meeting))
            return false;
    }
    return true;
}

static void stop_companions(struct ht_meeting *meeting)
{
    const struct ht_companion *companion;

    HT_EACH_REGISTERED (companion, companions) {
        if (companion->after)
            companion->after(&config, meeting);
    }
}

/* The program may change its folder before it starts a child, so paths are made absolute. */
static bool resolve_tools(void)
{
    char path[PATH_MAX], whole[PATH_MAX], *list = NULL;

    for (const char *rest = config.tools; ht_next_path(&rest, path);) {
        char *earlier = list;

        if (!realpath(path, whole) && strchr(path, '/')) {
            free(list);
            return HT_FAIL("cannot load the tool %s: %s", path, strerror(errno));
        }
        list = ht_format("%s%s%s", earlier ? earlier : "", earlier ? ":" : "",
                         ht_exists(path) ? whole : path);
        free(earlier);
    }
    if (list)
        setenv("HETRACE_TOOLS", list, 1);
    free(list);
    return true;
}

static bool check_options(const char *output)
{
    char problem[HT_CONFIG_PROBLEM];

    if (!ht_config_read(&config, problem))
        return HT_FAIL("%s", problem);
    if ((config.dump_sources || config.dump_buffers) && !output)
        return HT_FAIL("--dump needs a folder to keep its files in: -o DIR");
    return resolve_tools();
}

/* With no trace there is nothing for a launcher to do. */
static int run_with_tools_alone(const char *path, char **program)
{
    if (config.sample_hz || config.telemetry || config.hang_timeout_ns || config.ring_size ||
        config.max_size || config.compress || config.through_lttng) {
        ht_report("of these options, only --tools works with no trace; add -o DIR");
        return HT_EXIT_CANNOT_START;
    }
    if (!ht_preload_set(&config))
        return HT_EXIT_CANNOT_START;
    unsetenv("HETRACE_OUTPUT");
    unsetenv(HT_SESSION_VARIABLE);
    execvp(path, program);
    return refuse_program(path, -errno);
}

static bool prepare(struct ht_meeting *meeting, const char *path, const char *output)
{
    char text[HT_CONFIG_PROBLEM];
    struct ht_meeting_options wanted = {output, &config, ht_is_job_launcher(path)};

    if (!ht_preload_set(&config) || !ht_meeting_join(meeting, &wanted))
        return false;

    char *session = ht_format("%016" PRIx64 ":%s", meeting->job.id, meeting->trace);
    setenv(HT_SESSION_VARIABLE, session, 1);
    free(session);
    ht_deputies_allow(meeting);

    /* These are about this launcher's folder, and would mislead a hetrace that the program runs. */
    unsetenv("HETRACE_OUTPUT");
    unsetenv("HETRACE_FORCE");

    ht_program_inspect(path, text, sizeof text);
    if (text[0])
        ht_session_warn(meeting->session.page, text);
    return true;
}

static void report_host(const char *trace, const char *name, void *unused)
{
    struct ht_session_page page;
    char folder[PATH_MAX];

    (void)unused;
    if (name[0] != '.' && ht_session_read(ht_path(folder, "%s/%s", trace, name), &page))
        ht_session_report(&page, folder);
}

static void conclude(const struct ht_meeting *meeting, bool with_tally)
{
    struct ht_trace *trace;
    struct ht_tally tally;
    struct ht_out out;

    if (!ht_exists(meeting->session.folder)) {
        ht_session_report(meeting->session.page, meeting->session.folder);
        ht_report("%s was removed while the program ran", meeting->trace);
    } else if (!with_tally) {
        ht_list(meeting->trace, report_host, NULL);
    } else if ((trace = ht_trace_open_unaligned(meeting->trace))) {
        ht_progress_begin();
        ht_tally_compute(&tally, trace,
                         &(struct ht_tally_options){.subtotals = meeting->temporary});
        ht_out_open(&out, STDERR_FILENO);
        ht_tally_write_table(&tally, &out);
        ht_out_flush(&out);
        ht_tally_free(&tally);
        ht_trace_close(trace);
    }
    ht_report_unmatched(meeting->trace, &config);
}

/* When mpirun ends every rank, it says so itself, and a line from each would bury the cause. */
static void take_death(const struct ht_job *job, const char *program,
                       const struct ht_child_end *end)
{
    char *rank = job->size > 1 ? ht_format(" (rank %d)", job->rank) : NULL;

    if (!rank || !end->reached_launcher)
        ht_report("%s%s was killed by %s: %s%s", program, rank ? rank : "",
                  ht_signal_name(end->signal).text, strsignal(end->signal),
                  end->dumped_core ? " (core dumped)" : "");
    ht_signals_note_death(end->signal);
    free(rank);
}

static int launch(const struct ht_arguments *arguments, bool with_tally)
{
    static struct ht_meeting meeting;
    char path[PATH_MAX];

    export_options(arguments);

    const char *given = getenv("HETRACE_OUTPUT");
    const char *output = given && given[0] ? given : NULL;
    const char *tools = getenv("HETRACE_TOOLS");
    bool traceless = !output && !with_tally;
    if (traceless && !(tools && tools[0])) {
        ht_report("record needs a folder for the trace: -o DIR");
        return HT_EXIT_CANNOT_START;
    }

    int error = ht_program_find(arguments->program[0], path);
    if (error)
        return refuse_program(arguments->program[0], error);
    if (!check_options(output))
        return HT_EXIT_CANNOT_START;
    if (traceless)
        return run_with_tools_alone(path, arguments->program);
    ht_signals_hold();
    if (!prepare(&meeting, path, output))
        return HT_EXIT_CANNOT_START;

    bool ready = start_companions(&meeting);
    struct ht_child_end end = {0};
    int status = ready ? ht_child_run(path, arguments->program, &meeting, &end) : -ECANCELED;
    stop_companions(&meeting);
    if (end.signal && !meeting.status_override)
        take_death(&meeting.job, arguments->program[0], &end);

    bool last = ht_meeting_leave(&meeting);
    if (!meeting.temporary)
        ht_signals_release();
    if (last && status >= 0)
        conclude(&meeting, with_tally);
    if (last && (meeting.temporary || (status < 0 && meeting.job.size == 1)))
        ht_meeting_discard(&meeting);
    if (!ready)
        return HT_EXIT_CANNOT_START;
    if (meeting.status_override)
        return meeting.status_override;
    return status < 0 ? refuse_program(path, status) : status;
}

static int deputise(pid_t process)
{
    static struct ht_meeting meeting;
    char problem[HT_CONFIG_PROBLEM];

    /* It starts with stderr alone. */
    for (int fd = 0; fd >= 0 && fd < STDOUT_FILENO;)
        fd = open("/dev/null", O_RDWR);
    prctl(PR_SET_NAME, HT_DEPUTY_NAME);

    /* Its samplers join the run as any process does, and must not each start another deputy. */
    unsetenv(HT_LAUNCHER_VARIABLE);
    ht_signals_hold();
    if (process <= 0 || !ht_config_read(&config, problem) ||
        !ht_meeting_deputise(&meeting, &config))
        return HT_EXIT_CANNOT_START;

    /* It is too late to give the process an LTTng session, so it records to files. */
    config.through_lttng = false;
    if (start_companions(&meeting))
        ht_deputy_watch(&meeting, process);
    stop_companions(&meeting);
    ht_meeting_leave(&meeting);
    return 0;
}

static int run(const struct ht_arguments *arguments)
{
    if (strcmp(program_invocation_name, HT_DEPUTY_NAME) == 0)
        return deputise((pid_t)strtol(arguments->program[0], NULL, 10));
    return launch(arguments, true);
}

static int record(const struct ht_arguments *arguments)
{
    return launch(arguments, false);
}

const struct ht_command ht_run_command = {
    .name = "",
    .usage = "[OPTIONS] -- PROGRAM [ARGS...]",
    .summary = "Run a program, then print its tally on stderr",
    .example = "--api opencl,mpi -- ./app input.txt",
    .operand = HT_OPERAND_PROGRAM,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, ht_run_command);

static const struct ht_command command = {
    .name = "record",
    .usage = "record -o DIR [OPTIONS] -- PROGRAM [ARGS...]",
    .summary = "Run a program and keep its trace",
    .example = "record -o run1 --mode minimal -- ./app input.txt",
    .place = 10,
    .operand = HT_OPERAND_PROGRAM,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = record,
};
HT_REGISTER(commands, command);
