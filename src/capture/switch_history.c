/* `ctl` sets the switch from outside the process, so the times come from the host's switch log. */
#include "capture/switch_history.h"

#include "capture/own_switch.h"
#include "capture/stream.h"
#include "session/switch_log.h"

#define REMEMBERED 4096

static struct ht_switch_entry history[REMEMBERED];
static uint64_t count;
static uint32_t slots_read;

static void add(uint64_t ticks, bool on)
{
    if (!count || history[(count - 1) % REMEMBERED].on != on)
        history[count++ % REMEMBERED] = (struct ht_switch_entry){.ticks = ticks, .on = on};
}

/* The last slot may be taken and not yet written, and is then read the next time. */
static void read_log(uint32_t slots)
{
    static char path[PATH_MAX];
    int fd = ht_open(ht_switch_log_path(path, ht_process.session.folder), O_RDONLY);
    uint32_t own = ht_own_switch_process();

    for (; fd >= 0 && slots_read < slots; slots_read++) {
        struct ht_switch_entry entry = {0};

        ht_read_at(fd, &entry, sizeof entry, (uint64_t)slots_read * sizeof entry);
        if (!entry.ticks && slots_read + 1 == slots)
            break;
        if (entry.ticks && !entry.tid && (!entry.process || entry.process == own))
            add(entry.ticks, entry.on);
    }
    if (fd >= 0)
        ht_close(fd);
}

void ht_switch_history_update(void)
{
    uint32_t slots = ht_process.session.page->switch_entries;

    if (!count)
        slots_read = slots;
    if (slots_read < slots && ht_process.session.folder[0])
        read_log(slots);

    /* With no log, or a full one, a switch counts from when it is noticed. */
    add(ht_now(), *ht_process.tracing & 1);
}

bool ht_switch_was_on(uint64_t ticks)
{
    uint64_t oldest = count - HT_MIN(count, REMEMBERED), at = count;

    while (at > oldest + 1 && history[(at - 1) % REMEMBERED].ticks > ticks)
        at--;
    return count ? history[(at - 1) % REMEMBERED].on : *ht_process.tracing & 1;
}
