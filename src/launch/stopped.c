/* Comparing the process log with /proc. */
#include "launch/stopped.h"

#include "reader/lifetimes.h"
#include "session/process_log.h"

#include <string.h>

/* The letter that `ps` shows, or 0 if there is no such process. */
static int state_of(pid_t pid, pid_t parent)
{
    char path[PATH_MAX], text[256];

    /* The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
    ht_read_file(ht_path(path, "/proc/%d/stat", pid), text, sizeof text);

    const char *rest = strrchr(text, ')');
    return rest && strlen(rest) > 4 && strtol(rest + 4, NULL, 10) == parent ? rest[2] : 0;
}

bool ht_process_is_stopped(pid_t pid, pid_t parent)
{
    return state_of(pid, parent) == 'T';
}

bool ht_log_stopped_processes(const struct ht_session *session)
{
    struct ht_host host = {.folder = (char *)session->folder};
    struct ht_lifetimes lifetimes = {0};
    bool any_is_there = false;

    ht_lifetimes_read(&lifetimes, &host);
    HT_EACH (each, lifetimes.all) {
        const struct ht_lifetime *process = *each;
        int state = process->is_reaped ? 0 : state_of(process->pid, process->parent_pid);
        struct ht_process_entry entry = {.change = state == 'T' ? HT_PROCESS_STOPPED
                                                                : HT_PROCESS_CONTINUED,
                                         .pid = process->pid};

        if (!process->is_reaped && (state == 'T') != process->is_stopped)
            ht_session_log_process(session, entry, NULL);
        any_is_there |= state && state != 'Z';
    }
    ht_lifetimes_free(&lifetimes);
    return any_is_there;
}
