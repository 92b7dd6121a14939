/* Ending this host's part of a job that has hung. */
#include "inspect/procfs.h"
#include "launch/timeout/watch.h"
#include "session/clock.h"
#include "session/process_log.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#define PAUSE (25 * HT_MILLISECOND)
#define GRACE (3 * HT_SECOND) /* for mpirun to clean up */

/* Returns how many are left. mpirun is spared SIGKILL at first, so that it removes its files. */
static size_t signal_job(struct ht_watch *watch, bool is_last)
{
    size_t left = 0;

    ht_watch_list_processes(watch);
    HT_EACH (each, watch->processes.values) {
        const struct ht_watched_process *process = *each;
        bool is_running = process->owner >= HT_OWNER_MPIRUN && ht_proc_has_memory(process->pid);

        if (process->owner == HT_OWNER_JOB || (is_running && is_last))
            kill(process->pid, SIGKILL);
        left += is_running;
    }
    return left;
}

/* All are stopped first, so that none sees another die, and leaves the call that it hung in. */
void ht_watch_end_job(struct ht_watch *watch)
{
    char path[PATH_MAX], ticks[32];
    int length =
        sprintf(ticks, "%" PRIu64 "\n", ht_clock_ticks(watch->session->page->uses_counter));

    ht_write_file(ht_path(path, "%s/" HT_TIMED_OUT_FILE, watch->session->folder), ticks,
                  (size_t)length, 0);
    ht_watch_forget_processes(watch);
    ht_watch_list_processes(watch);
    HT_EACH (each, watch->processes.values) {
        const struct ht_watched_process *process = *each;

        if (process->owner == HT_OWNER_JOB)
            kill(process->pid, SIGSTOP);
    }
    for (uint64_t deadline = ht_monotonic_ns() + GRACE, now = 0;
         signal_job(watch, now >= deadline) && now < deadline; now = ht_monotonic_ns())
        ht_sleep(PAUSE);
}

/*
 * Once a rank's socket closes with no farewell, Hydra kills the other launchers, and exits with 9
 * where they would have given 124.
 */
void ht_take_leave_of_hydra(void)
{
    static const char farewell[] = "cmd=finalize\n";
    const char *number = getenv("HYDI_CONTROL_FD") ? getenv("PMI_FD") : NULL;
    int fd = number ? (int)strtol(number, NULL, 10) : -1;
    char reply[256];

    if (send(fd, farewell, sizeof farewell - 1, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) == 1)
        recv(fd, reply, sizeof reply, MSG_DONTWAIT);
}
