/* Reading a process's entry in the file of choices; see session/switch.h. */
#include "inspect/recording.h"

#include "session/clock.h"
#include "session/switch.h"

#include <unistd.h>

uint64_t ht_recording_for(const struct ht_session *session, struct ht_own_id process)
{
    const struct ht_session_page *page = session->page;
    struct ht_switch_choice choice = {0};
    char path[PATH_MAX];
    int fd = page->was_stopped
                 ? ht_open(ht_switch_choices_path(path, session, process.namespace), O_RDONLY)
                 : -1;

    if (fd >= 0) {
        ht_read_at(fd, &choice, sizeof choice, (uint64_t)process.id * sizeof choice);
        close(fd);
    }
    if (!(page->switches[choice.word % HT_COUNT(page->switches)] & 1))
        return 0;

    uint64_t now = ht_monotonic_ns();
    return now - HT_MIN(choice.since_ns, now - 1);
}
