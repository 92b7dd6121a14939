/*
 * Writes an input's files into the folder case-PID, and runs the real commands on them there. The
 * folder stays if one of them fails.
 */
#include "cli/help.h"
#include "compat/thapi/iprof_options.h"
#include "fuzz.h"
#include "session/text.h"

#include <stdio.h>
#include <unistd.h>

/* An input gets every third, which makes for three times as many inputs. `repair` changes it. */
static const char *const readings[] = {
    "tally trace",
    "tally trace --by line --format json",
    "tally trace --by range --format csv",
    "print trace --all",
    "print trace --format jsonl",
    "tally trace --by rank",
    "timeline trace -o out.json",
    "timeline trace -o out.pftrace",
    "report trace -o out.html",
    "validate trace",
    "validate trace --format json",
    "validate trace",
    "explain trace",
    "explain trace --format json",
    "explain trace",
    "advise trace --all",
    "advise trace --all --format json",
    "advise trace",
    "flame trace -o out.svg",
    "flame trace --weight device -o out.folded",
    "flame trace --lines --by thread -o -",
    "export trace -o out.pstats",
    "export trace -o out.ctf",
    "export trace -o out.rpd",
    "diff trace trace",
    "repair trace",
    "repair trace",
    "tally trace --by device",
    "tally trace --by thread",
    "print trace --raw",
};

static const struct ht_command *real;

/* Only what reads a trace is run, and only on this folder. */
static int run_confined(const struct ht_arguments *given)
{
    struct ht_arguments arguments = *given;

    for (size_t i = 0; i < HT_MAX_OPTIONS; i++) {
        if (arguments.values[i] && strchr(arguments.values[i], '/'))
            return HT_EXIT_USAGE;
    }
    arguments.trace = "trace";
    arguments.second = given->second ? "trace" : NULL;
    return ht_list_matches("tally print timeline validate explain advise flame report export diff "
                           "repair rules",
                           real->name)
               ? real->run(&arguments)
               : 0;
}

static void run(char **words)
{
    ht_command_list commands = ht_list_commands();

    HT_EACH (each, commands) {
        struct ht_command confined = **each;

        if (strcmp(confined.name, words[0]) != 0)
            continue;
        real = *each;
        slept_ns = 0;
        confined.run = run_confined;

        int status = ht_command_run(&confined, words + 1);
        if (status > HT_EXIT_USAGE && confined.operand != HT_OPERAND_PROGRAM)
            abort();
    }
    free(commands.items);
}

static ht_words split(char *text, const char *separators)
{
    ht_words words = {0};

    while (text)
        HT_PUSH(words, strsep(&text, separators));
    HT_PUSH(words, NULL);
    return words;
}

static void run_line(const char *line)
{
    char *copy = ht_format("%s", line);
    ht_words words = split(copy, " ");

    dprintf(STDERR_FILENO, "$ hetrace %s\n", line);
    run(words.items);
    free(words.items);
    free(copy);
}

static void read_environment(char **variables)
{
    static struct ht_config config;
    char problem[HT_CONFIG_PROBLEM], **own = environ;

    environ = variables;
    if (ht_config_read(&config, problem)) {
        ht_config_selects_rank(&config, ht_job_rank());
        ht_config_dumps_launch(&config, "a_kernel", 2);
        ht_filters_select(config.only, config.skip, "clEnqueueNDRangeKernel");
    } else if (!problem[0] || !memchr(problem, '\0', sizeof problem)) {
        abort();
    }
    environ = own;
}

/* One a line. They serve as a command, as iprof's options, and as an environment. */
static void run_words(char *text)
{
    ht_words words = split(text, "\n");
    struct ht_iprof iprof;

    read_environment(words.items);
    run(words.items);
    optind = 0; /* a real process parses once */
    ht_iprof_parse(&iprof, words.items + 1, false);
    ht_iprof_free(&iprof);
    free(words.items);
}

static void write_out(const struct file *file)
{
    char folder[PATH_MAX];

    for (const char *slash = file->name; (slash = strchr(slash, '/')); slash++)
        ht_mkdir(ht_path(folder, "%.*s", (int)(slash - file->name), file->name));
    ht_write_file(file->name, file->bytes.at, file->bytes.size, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input files = input_parse(data, size);
    const struct file *words = input_find(&files, WORDS);
    char folder[PATH_MAX];

    if (ht_mkdir(ht_path(folder, "case-%d", getpid())) < 0 || chdir(folder) < 0)
        abort();
    HT_EACH (file, files)
        write_out(file);
    if (words) {
        run_words((char *)words->bytes.at);
    } else if (input_find(&files, SUPPRESSIONS)) {
        run_line("validate trace --suppressions " SUPPRESSIONS);
    } else {
        for (size_t i = ht_hash(HT_HASH_SEED, data, size) % 3; i < HT_COUNT(readings); i += 3)
            run_line(readings[i]);
    }
    if (chdir("..") < 0)
        abort();
    ht_remove_tree(folder);
    input_free(&files);
    return 0;
}

/* No input is large, so much memory means that a size in it was believed. */
HT_EXPORT const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__asan_default_options(void)            /* NOLINT(bugprone-reserved-identifier) */
{
    return "max_allocation_size_mb=300:quarantine_size_mb=32:malloc_context_size=8:"
           "detect_stack_use_after_return=0:handle_abort=1";
}
