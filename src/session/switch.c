/*
 * A process reads one word on each call, and nobody else can change which. Those that went against
 * the job share a word. Setting the job's switch writes all words, and later ones get a fresh word.
 */
#include "session/switch.h"

static _Atomic uint32_t *contrary(struct ht_session_page *page, uint32_t generation)
{
    return &page->switches[1 + generation % (HT_COUNT(page->switches) - 1)];
}

void ht_switch_set(struct ht_session_page *page, bool on)
{
    uint32_t generation = page->switch_generation + atomic_exchange(&page->contrary_taken, 0);
    _Atomic uint32_t *fresh = contrary(page, generation);

    page->was_stopped |= !on;
    for (_Atomic uint32_t *word = page->switches; word < page->switches + HT_COUNT(page->switches);
         word++)
        *word = word == fresh ? !on : on;
    page->switch_generation = generation;
}

const _Atomic uint32_t *ht_switch_choose(struct ht_session_page *page, bool on)
{
    if (page->switches[0] == on)
        return &page->switches[0];
    page->was_stopped = page->contrary_taken = 1;
    return contrary(page, page->switch_generation);
}

char *ht_switch_choices_path(char path[PATH_MAX], const struct ht_session *session,
                             uint64_t namespace)
{
    return ht_path(path, "%s/.choices-%llu", session->spool[0] ? session->spool : session->folder,
                   (unsigned long long)namespace);
}

int ht_switch_remember(const char *trace, bool on)
{
    char path[PATH_MAX];

    return ht_write_file(ht_path(path, "%s/" HT_SWITCH_FILE, trace), on ? "1" : "0", 1, 0);
}

bool ht_switch_recall(const char *trace, bool otherwise)
{
    char path[PATH_MAX], text[2];

    return ht_read_file(ht_path(path, "%s/" HT_SWITCH_FILE, trace), text, sizeof text) > 0
               ? text[0] == '1'
               : otherwise;
}
