/*
 * A user's daemon lives in LTTNG_HOME, so ours can be private. Root's is the whole machine's
 * wherever it is started, so several runs may share it.
 */
#include "launch/lttng_daemon.h"

#include "lttng/layout.h"
#include "session/clock.h"
#include "session/session.h"
#include "session/text.h"
#include "util/out.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROOT_FOLDER "/var/run/lttng"
#define PATIENCE (15 * HT_SECOND)
#define PAUSE (5 * HT_MILLISECOND)

/* What it prints goes to a file in our folder. It ends if we do. */
static pid_t spawn(const struct ht_lttng *lttng, const char *const *words)
{
    char path[PATH_MAX];
    sigset_t none;
    pid_t pid = fork();

    if (pid != 0)
        return pid;

    int log = ht_open(ht_path(path, "%s/%s", lttng->home, words[0]), O_WRONLY | O_CREAT | O_TRUNC);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(words[0], (char *const *)words);
    dprintf(STDERR_FILENO, "%s; it comes with lttng-tools", strerror(errno));
    _exit(127);
}

static bool fail(struct ht_lttng *lttng, const char *program)
{
    char path[PATH_MAX], said[400] = "";

    ht_read_file(ht_path(path, "%s/%s", lttng->home, program), said, sizeof said);
    snprintf(lttng->problem, sizeof lttng->problem, "%s: %.*s", program, (int)strcspn(said, "\n"),
             said[0] ? said : "it did not answer");
    return false;
}

/* Returns the exit status, or -1 if the process had to be killed. */
static int finish(pid_t pid, uint64_t patience)
{
    uint64_t deadline = ht_monotonic_ns() + patience;
    int status = -1;

    for (; pid > 0 && waitpid(pid, &status, WNOHANG) == 0; ht_sleep(PAUSE)) {
        if (ht_monotonic_ns() > deadline)
            kill(pid, SIGKILL);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* `destroy` waits for ever on a buffer in which a process that was killed left half an event. */
static int ask(struct ht_lttng *lttng, const char *first, const char *second)
{
    int status = finish(
        spawn(lttng, (const char *[]){"lttng", "--no-sessiond", first, second, NULL}), PATIENCE);

    if (status > 0)
        fail(lttng, "lttng");
    else if (status < 0)
        snprintf(lttng->problem, sizeof lttng->problem, "`lttng %s` did not finish", first);
    return status;
}

static bool reap(struct ht_lttng *lttng)
{
    if (lttng->daemon && waitpid(lttng->daemon, NULL, WNOHANG))
        lttng->daemon = 0;
    return !lttng->daemon;
}

static bool start_daemon(struct ht_lttng *lttng)
{
    uint64_t deadline = ht_monotonic_ns() + PATIENCE;
    sigset_t ready;

    lttng->is_private = getuid() != 0;
    if (lttng->is_private)
        setenv("LTTNG_HOME", lttng->home, 1);
    sigemptyset(&ready);
    sigaddset(&ready, SIGUSR1);
    sigprocmask(SIG_BLOCK, &ready, NULL);
    lttng->daemon =
        spawn(lttng, (const char *[]){"lttng-sessiond", "--no-kernel", "--sig-parent", NULL});
    lttng->daemon = HT_MAX(lttng->daemon, 0);
    while (!reap(lttng) && ht_monotonic_ns() < deadline) {
        if (sigtimedwait(&ready, NULL, &(struct timespec){0, PAUSE}) > 0)
            return true;
    }

    /* Another run may have started root's at the same moment. */
    for (int attempt = 0; !lttng->is_private && attempt < 20; attempt++, ht_sleep(10 * PAUSE)) {
        if (ask(lttng, "list", NULL) == 0)
            return true;
    }
    return fail(lttng, "lttng-sessiond");
}

static void describe_events(struct ht_out *out, const struct ht_lttng *lttng, uint64_t job)
{
    for (unsigned api = 0; api < ht_api_count; api++) {
        ht_out_format(out,
                      "<event><name>%s:*</name><enabled>true</enabled><type>TRACEPOINT</type>"
                      "<loglevel_type>ALL</loglevel_type>",
                      ht_api_names[api]);
        if (!lttng->is_private)
            ht_out_format(out, "<filter>" HT_LTTNG_RUN " == %" PRIu32 "</filter>", (uint32_t)job);
        ht_out_text(out, "</event>\n");
    }
}

/*
 * `lttng create` would make ours the user's current session, and `lttng load` does not. A full
 * buffer makes the program wait, though not for ever, in case LTTng's consumer has died.
 */
static bool load_session(struct ht_lttng *lttng, const char *output, uint64_t job)
{
    char path[PATH_MAX], option[PATH_MAX];
    struct ht_out out;

    snprintf(lttng->session, sizeof lttng->session, "hetrace-%08" PRIx32 "-%d", (uint32_t)job,
             getpid());
    ht_out_open(&out, ht_open(ht_path(path, "%s/session.lttng", lttng->home), O_WRONLY | O_CREAT));
    ht_out_format(&out,
                  "<sessions><session><name>%s</name><domains><domain><type>UST</type>"
                  "<buffer_type>PER_UID</buffer_type><channels><channel><name>hetrace</name>"
                  "<enabled>true</enabled><overwrite_mode>DISCARD</overwrite_mode>"
                  "<subbuffer_size>1048576</subbuffer_size><subbuffer_count>4</subbuffer_count>"
                  "<output_type>MMAP</output_type><blocking_timeout>5000000</blocking_timeout>"
                  "<switch_timer_interval>0</switch_timer_interval>"
                  "<read_timer_interval>0</read_timer_interval><tracefile_size>0</tracefile_size>"
                  "<tracefile_count>0</tracefile_count><live_timer_interval>0</live_timer_interval>"
                  "<events>\n",
                  lttng->session);
    describe_events(&out, lttng, job);
    ht_out_text(&out, "</events><contexts><context><type>VPID</type></context>"
                      "<context><type>VTID</type></context></contexts></channel></channels>"
                      "</domain></domains><started>true</started><output><consumer_output>"
                      "<enabled>true</enabled><destination><path>");
    for (const char *c = output; *c; c++)
        ht_out_format(&out, strchr("<>&\r", *c) ? "&#%d;" : "%c", *c);
    ht_out_text(&out, "</path></destination></consumer_output></output></session></sessions>\n");
    ht_out_flush(&out);
    ht_close(out.fd);
    return ask(lttng, "load", ht_path(option, "--input-path=%s", path)) == 0;
}

bool ht_lttng_start(struct ht_lttng *lttng, const char *output, uint64_t job)
{
    *lttng = (struct ht_lttng){.users = -1};
    if (!mkdtemp(ht_path(lttng->home, "%s/hetrace-lttng-XXXXXX", ht_spool_base())) &&
        !mkdtemp(ht_path(lttng->home, "/tmp/hetrace-lttng-XXXXXX"))) {
        snprintf(lttng->problem, sizeof lttng->problem, "no folder in /tmp: %s", strerror(errno));
        lttng->home[0] = '\0';
        return false;
    }
    if (getuid() == 0) {
        mkdir(ROOT_FOLDER, 0755);
        lttng->users = ht_open(ROOT_FOLDER, O_RDONLY);
        flock(lttng->users, LOCK_SH);
    }

    int status = ask(lttng, "list", NULL);
    return status != 127 && (status == 0 || start_daemon(lttng)) &&
           load_session(lttng, output, job);
}

bool ht_lttng_end_session(struct ht_lttng *lttng)
{
    return ask(lttng, "destroy", lttng->session) == 0;
}

/* Other runs of ours hold the lock, so their sessions need no counting. */
static bool has_users_sessions(struct ht_lttng *lttng)
{
    static const char opening[] = "<session><name>";
    char path[PATH_MAX], listing[16384] = "";
    const char *at = listing;

    if (ask(lttng, "--mi=xml", "list") == 0)
        ht_read_file(ht_path(path, "%s/lttng", lttng->home), listing, sizeof listing);
    while ((at = strstr(at, opening)) && ht_starts_with(at + strlen(opening), "hetrace-"))
        at++;
    return at;
}

bool ht_lttng_stop(struct ht_lttng *lttng)
{
    if (!reap(lttng)) {
        if (!lttng->is_private &&
            (flock(lttng->users, LOCK_EX | LOCK_NB) < 0 || has_users_sessions(lttng))) {
            flock(lttng->users, LOCK_UN);
            return false;
        }
        kill(lttng->daemon, SIGTERM);
        finish(lttng->daemon, PATIENCE / 3);
    }
    ht_remove_tree(lttng->home);
    return true;
}
