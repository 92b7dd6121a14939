/* What the trace lacks: the reader's warnings, each said once, and what was not asked for. */
#include "analysis/report/page.h"
#include "analysis/report/report.h"
#include "util/report.h"

#include <pthread.h>

#define MOST_LIMITS 12
#define MOST_PROGRAMS 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ht_map heard;

/* Running out of memory in here is reported too, and must not wait for the lock. */
static bool is_new(const char *text)
{
    static _Thread_local bool inside;

    if (inside)
        return true;
    inside = true;
    pthread_mutex_lock(&lock);

    size_t known = heard.keys.count;
    bool fresh = ht_map_add(&heard, text, strlen(text)) == known;
    pthread_mutex_unlock(&lock);
    inside = false;
    return fresh;
}

void ht_page_hear_warnings(void)
{
    ht_report_filter = is_new;
}

void ht_page_reread(struct ht_page *page)
{
    page->trace->quiet = true;
    page->trace->problems = page->opening_problems;
    HT_EACH (host, page->trace->hosts)
        (*host)->events_missing = (*host)->events_discarded = (*host)->events_dropped = 0;
}

void ht_page_add_warnings(struct ht_page *page)
{
    ht_report_filter = NULL;
    ht_page_texts(page, "warnings", &heard, SIZE_MAX);
}

static void note(struct ht_map *texts, bool applies, const char *words, const char *value)
{
    if (applies) {
        char *text = ht_format("%s%s", words, value ? value : "");

        ht_map_add(texts, text, strlen(text));
        free(text);
    }
}

static void note_options(struct ht_map *limits, const struct ht_traced_process *process)
{
    note(limits, process->mode == HT_MODE_MINIMAL,
         "Only launches, transfers and waits were recorded: --mode minimal", NULL);
    note(limits, !process->device, "Device work was not timed: --no-device", NULL);
    note(limits, process->only, "Only some calls were recorded: --only ", process->only);
    note(limits, process->skip, "Some calls were not recorded: --skip ", process->skip);
}

static void note_session(struct ht_map *limits, const struct ht_session_page *page)
{
    note(limits, page && page->was_stopped, "Tracing was stopped for a time", NULL);
    note(limits, page && page->trimmed, "Only the newest events were kept: --ring", NULL);
    note(limits, page && page->loaded_late, "hetrace was loaded after the program began", NULL);
}

/* Shells and launchers are traced too, so programs that made calls come first. */
void ht_page_add_recording(struct ht_page *page, const struct ht_steps *steps)
{
    struct ht_map limits = {0}, programs = {0}, hosts = {0};

    for (int pass = 0; pass < 2 && !programs.keys.count; pass++) {
        HT_EACH (thread, steps->threads) {
            const struct ht_traced_process *process = (*thread)->process;

            if (process->number && process->executable && (pass || (*thread)->calls_made)) {
                note(&programs, true, process->executable, NULL);
                note_options(&limits, process);
            }
        }
    }
    HT_EACH (host, steps->trace->hosts) {
        note(&hosts, true, (*host)->preamble.hostname, NULL);
        note_session(&limits, (*host)->session);
    }
    ht_page_texts(page, "limits", &limits, MOST_LIMITS);
    ht_page_texts(page, "programs", &programs, MOST_PROGRAMS);
    ht_page_texts(page, "host_names", &hosts, 3);
}
