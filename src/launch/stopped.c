/* Comparing the process log with /proc. */
#include "launch/stopped.h"

#include "reader/lifetimes.h"
#include "session/process_log.h"

#include <string.h>

bool ht_process_is_stopped(pid_t pid, pid_t parent)
{
    char path[PATH_MAX], text[256];

    /* The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
    ht_read_file(ht_path(path, "/proc/%d/stat", pid), text, sizeof text);

    const char *rest = strrchr(text, ')');
    return rest && strncmp(rest, ") T ", 4) == 0 && strtol(rest + 4, NULL, 10) == parent;
}

void ht_log_stopped_processes(const struct ht_session *session)
{
    struct ht_host host = {.folder = (char *)session->folder};
    struct ht_lifetimes lifetimes = {0};

    ht_lifetimes_read(&lifetimes, &host);
    HT_EACH (each, lifetimes.all) {
        const struct ht_lifetime *process = *each;
        bool stopped =
            !process->is_reaped && ht_process_is_stopped(process->pid, process->parent_pid);
        struct ht_process_entry entry = {
            .change = stopped ? HT_PROCESS_STOPPED : HT_PROCESS_CONTINUED, .pid = process->pid};

        if (!process->is_reaped && stopped != process->is_stopped)
            ht_session_log_process(session, entry, NULL);
    }
    ht_lifetimes_free(&lifetimes);
}
