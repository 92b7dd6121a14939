/* Writing the process log. */
#include "session/process_log.h"

#include "session/clock.h"
#include "session/text.h"

#include <signal.h>

_Static_assert(sizeof(struct ht_process_entry) == 64, "it is part of the trace format");

/* Under --max-size, the log takes no more than one part in this many. */
#define SHARE_OF_MAX_SIZE 8

char *ht_process_log_path(char path[PATH_MAX], const char *folder)
{
    return ht_path(path, "%s/" HT_PROCESS_LOG_FILE, folder);
}

void ht_process_log_add(const char *path, struct ht_session_page *page,
                        struct ht_process_entry entry, const char *name)
{
    /* Once the run is over, its folder may be gone, or be another run's. */
    if (page->finished)
        return;

    uint64_t offset = page->process_entries++ * sizeof entry;
    if (page->max_size && offset >= page->max_size / SHARE_OF_MAX_SIZE)
        return;
    entry.ticks = ht_clock_ticks(page->uses_counter);
    name = name ? ht_base_name(name) : "";
    for (size_t i = 0; i < sizeof entry.name && name[i]; i++)
        entry.name[i] = name[i];
    ht_write_file(path, &entry, sizeof entry, offset);
}

void ht_session_log_process(const struct ht_session *session, struct ht_process_entry entry,
                            const char *name)
{
    char path[PATH_MAX];

    ht_process_log_add(ht_process_log_path(path, session->folder), session->page, entry, name);
}

bool ht_signal_is_logged(int number)
{
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGQUIT ||
           number == SIGHUP || number == SIGABRT;
}
