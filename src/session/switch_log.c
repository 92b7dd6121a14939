/* Writing the switch log. */
#include "session/switch_log.h"

#include "session/clock.h"
#include "session/text.h"

/* Under --max-size, the log takes no more than one part in this many. */
#define SHARE_OF_MAX_SIZE 16

char *ht_switch_log_path(char path[PATH_MAX], const char *folder)
{
    return ht_path(path, "%s/" HT_SWITCH_LOG_FILE, folder);
}

void ht_switch_log_add(const char *path, struct ht_session_page *page, uint32_t process,
                       int32_t tid, bool on)
{
    struct ht_switch_entry entry = {ht_clock_ticks(page->uses_counter), process, on, (uint32_t)tid};

    /* Once the run is over, its folder may be gone, or be another run's. */
    if (page->finished || page->switch_entries > HT_MOST_SWITCHES)
        return;

    uint64_t slot = page->switch_entries++, offset = slot * sizeof entry;
    if (slot < HT_MOST_SWITCHES &&
        !(page->max_size && offset >= page->max_size / SHARE_OF_MAX_SIZE))
        ht_write_file(path, &entry, sizeof entry, offset);
}
