/* hetrace-rpd, the writer behind librpd_tracer.so. protocol.h says how the two meet. */
#include "compat/rpd/rows.h"
#include "compat/rpd/writer/follow.h"
#include "compat/rpd/writer/protocol.h"
#include "launch/drain.h"
#include "session/clock.h"
#include "util/report.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#define LOOK_EVERY_MS 50

static struct {
    char trace[PATH_MAX];
    struct ht_job job;
    struct ht_session session;
    int presence, listener;
    off_t told; /* how much of our stderr has been passed on */

    struct ht_rpd rpd;
    struct ht_follow follow;
    struct ht_rpd_rows rows;
    bool broken;
} writer;

static void remove_trace(void)
{
    ht_remove_tree(writer.session.spool);
    ht_remove_tree(writer.trace);
}

static int open_trace(const char *file, const struct ht_config *config)
{
    char host[HT_HOST_NAME_SIZE], path[PATH_MAX];
    int error = ht_job_claim(writer.trace, &writer.job, false);

    ht_host_name(host);
    if (error || (error = ht_session_create(writer.trace, &writer.job, config, true)) ||
        (error = ht_session_attach(&writer.session, ht_path(path, "%s/%s", writer.trace, host),
                                   writer.job.id)) ||
        (error = ht_write_file(ht_path(path, "%s/" HT_RPD_NAME_FILE, writer.trace), file,
                               strlen(file), 0)))
        return error;

    /* We finish the programs' rings and pass on their warnings, as a launcher does. */
    writer.session.page->launchers++;
    if ((writer.presence = ht_open(path, O_RDWR)) < 0)
        return writer.presence;
    HT_SYS(symlinkat, sqlite3_db_filename(writer.rpd.sql, "main"), AT_FDCWD,
           ht_path(path, "%s/" HT_RPD_FILE_LINK, writer.trace));
    if ((writer.listener = ht_rpd_socket(writer.trace, SYS_bind)) < 0)
        return writer.listener;
    return (int)HT_SYS(listen, writer.listener, SOMAXCONN);
}

static bool start(const char *file)
{
    static struct ht_config config;
    const char *base = getenv("TMPDIR"), *autostart = getenv("RPDT_AUTOSTART");
    char problem[HT_CONFIG_PROBLEM], folder[PATH_MAX];

    if (!ht_config_read(&config, problem))
        return HT_FAIL("%s", problem);
    if (config.through_lttng)
        return HT_FAIL("an RPD file cannot be written through LTTng; unset HETRACE_TRANSPORT");
    config.starts_stopped = autostart && strtol(autostart, NULL, 10) == 0;
    config.ring_size = 0;
    if (!ht_rpd_open_to_append(&writer.rpd, file))
        return false;
    if (!base || !realpath(base, folder))
        strcpy(folder, "/tmp");
    if (!mkdtemp(ht_path(writer.trace, "%s/hetrace-rpd-XXXXXX", folder)))
        return HT_FAIL("cannot write in %s: %s", folder, strerror(errno));
    writer.job = (struct ht_job){ht_random() | 1, HT_NO_RANK, 1, 1};

    int error = open_trace(file, &config);
    if (error)
        ht_report("cannot write %s: %s", writer.trace, strerror(-error));
    if (error || !ht_follow_open(&writer.follow, writer.session.folder)) {
        remove_trace();
        return false;
    }
    writer.rows.rpd = &writer.rpd;
    writer.rows.steps = &writer.follow.steps;
    return true;
}

/* The program closes its end once it holds its lock. From then on our messages wait in a file. */
static void greet(void)
{
    char path[PATH_MAX], byte;

    dprintf(STDERR_FILENO, "%c%016" PRIx64 ":%s", HT_RPD_READY, writer.job.id, writer.trace);
    shutdown(STDERR_FILENO, SHUT_WR);
    HT_SYS(read, STDERR_FILENO, &byte, 1);

    int log = ht_open(ht_path(path, "%s/.rpd-messages", writer.trace), O_RDWR | O_CREAT);
    dup2(log < 0 ? STDIN_FILENO : log, STDERR_FILENO);
    HT_SYS(chdir, "/");
}

static void write_new(bool last)
{
    if (writer.broken)
        return;
    ht_sweep_rings(&writer.session, false);
    writer.session.page->end = ht_clock_sample(writer.session.page->uses_counter);

    bool readable = ht_follow_resume(&writer.follow);
    for (const struct ht_step *step; !writer.rpd.failed && (step = ht_follow_next(&writer.follow));)
        ht_rpd_rows_add(&writer.rows, step);
    if (last)
        ht_rpd_rows_finish(&writer.rows);
    writer.broken = !ht_rpd_commit(&writer.rpd) || !readable;
    if (!writer.broken)
        ht_follow_discard(&writer.follow);
    else if (readable)
        ht_report("the events are kept in %s, for `hetrace export`", writer.trace);
}

static void tell(int client)
{
    char text[4096];

    for (ssize_t size; (size = pread(STDERR_FILENO, text, sizeof text, writer.told)) > 0 &&
                       (size = send(client, text, (size_t)size, MSG_NOSIGNAL)) > 0;)
        writer.told += size;
    close(client);
}

typedef HT_VECTOR(int) clients;

/* One that sends nothing only wanted to know that we are here. */
static void accept_all(clients *waiting)
{
    char byte;

    for (int client; (client = accept4(writer.listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        if (poll(&(struct pollfd){client, POLLIN, 0}, 1, 1000) == 0 || read(client, &byte, 1) == 1)
            HT_PUSH(*waiting, client);
        else
            close(client);
    }
}

/* The lock is kept, so that no one joins afterwards; but a process lacks it during an exec. */
static bool all_have_left(bool asked)
{
    static bool empty_before;
    bool empty = flock(writer.presence, LOCK_EX | LOCK_NB) == 0;
    bool over = empty && (asked || empty_before);

    if (empty && !over)
        flock(writer.presence, LOCK_UN);
    empty_before = empty;
    return over;
}

static void serve(void)
{
    const char *autoflush = getenv("RPDT_AUTOFLUSH");
    long rate = autoflush ? strtol(autoflush, NULL, 10) : 1;
    uint64_t period = HT_SECOND / (uint64_t)HT_MAX(rate, 1), due = ht_monotonic_ns() + period;
    clients waiting = {0};

    for (bool last = false; !last; waiting.count = 0) {
        poll(&(struct pollfd){writer.listener, POLLIN, 0}, 1, LOOK_EVERY_MS);
        accept_all(&waiting);

        /* Those who left at the same moment as the last are answered with it. */
        if ((last = all_have_left(waiting.count)))
            accept_all(&waiting);
        if (last || waiting.count || ht_monotonic_ns() >= due) {
            write_new(last);
            due = ht_monotonic_ns() + period;
        }
        if (last && !writer.broken)
            remove_trace();
        if (last)
            accept_all(&waiting);
        HT_EACH (client, waiting)
            tell(*client);
    }
    free(waiting.items);
    close(writer.listener);
}

/* For runTracer.sh, which stops before a run whose events would have nowhere to go. */
static int check(const char *file)
{
    bool ok = ht_rpd_open_to_append(&writer.rpd, file);

    if (ok && writer.rpd.had_runs && ht_job_rank() <= 0)
        ht_report("%s holds other runs, and this one will be added to them", file);
    ht_rpd_close(&writer.rpd);
    return ok ? 0 : HT_EXIT_CANNOT_START;
}

/* Signals stay blocked, as they were inherited: a job that is told to end still gets its file. */
int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--check") == 0)
        return check(argv[2]);
    if (argc != 2) {
        ht_report(HT_RPD_WRITER " is for librpd_tracer.so to run");
        return HT_EXIT_USAGE;
    }
    dup2(ht_open("/dev/null", O_RDWR), STDOUT_FILENO);
    if (!start(argv[1]))
        return HT_EXIT_CANNOT_START;
    greet();
    serve();
    ht_follow_close(&writer.follow);
    ht_rpd_close(&writer.rpd);

    /* The trace stays, and needs the rings of the process that has just been answered. */
    while (writer.broken && !ht_drain_close(&writer.session, true))
        ht_sleep(LOOK_EVERY_MS * HT_MILLISECOND);
    return writer.broken;
}
