/*
 * What the parts of a report share. Each adds members to one JSON object, which the scripts in
 * page/ draw. That object is no interface: it changes with them.
 *
 * The page stays under 5 MB because every text is cut, every series has a fixed number of bins,
 * and every list ends once it has had its bytes. The limits add up to less than 4.5 MB.
 */
#ifndef HT_ANALYSIS_REPORT_PAGE_H
#define HT_ANALYSIS_REPORT_PAGE_H

#include "analysis/report/series.h"
#include "reader/steps.h"

/* The most bytes that are kept of a label such as a host's, of a name, and of a sentence. */
enum { HT_PAGE_LABEL = 100, HT_PAGE_NAME = 400, HT_PAGE_SENTENCE = 1500 };

struct ht_page {
    struct ht_trace *trace;
    struct ht_out data;   /* the JSON */
    struct ht_out graphs; /* the flame graphs, as SVG */
    struct ht_out plain;  /* the tally as text, for a viewer that runs no script */
    bool after_value;     /* the next one needs a comma */
    uint64_t texts_cut;
    uint64_t duration_ns;      /* from the trace's start; known once the run has been followed */
    unsigned opening_problems; /* those that no reading will find again */
};

static inline size_t ht_page_size(const struct ht_out *out)
{
    return out->text_size + out->used;
}

/* Writing the JSON. `key` is NULL for an item of an array. */
void ht_page_begin(struct ht_page *page, const char *key, char bracket);
void ht_page_end(struct ht_page *page, char bracket);
void ht_page_number(struct ht_page *page, const char *key, uint64_t number);
void ht_page_text(struct ht_page *page, const char *key, const char *text, size_t most);

/* The first of some texts, `most` at most, and how many more there are. Frees them. */
void ht_page_texts(struct ht_page *page, const char *key, struct ht_map *texts, size_t most);

/* `text`, without its middle if it has more than `most` bytes. The caller frees it. */
char *ht_page_cut(struct ht_page *page, const char *text, size_t most);

/* A series over the whole run, with each bin divided by `whole` times its width, in thousandths. */
void ht_page_series(struct ht_page *page, const char *key, struct ht_series *series,
                    uint64_t whole);

/* Call it before each reading but the first: losses are then counted afresh, and not twice. */
void ht_page_reread(struct ht_page *page);

/* The parts that read the trace themselves. The tally comes first, and says what is wrong. */
void ht_page_add_tally(struct ht_page *page);
void ht_page_add_findings(struct ht_page *page);
void ht_page_add_flames(struct ht_page *page, bool has_device_work);
void ht_page_add_warnings(struct ht_page *page);

/* The parts that share a reading. Each `add` frees its state. */
struct ht_page_threads *ht_page_threads_open(const struct ht_steps *steps);
void ht_page_threads_step(struct ht_page_threads *threads, const struct ht_step *step);
uint64_t ht_page_threads_finish(struct ht_page_threads *threads); /* gives the latest time */
void ht_page_add_threads(struct ht_page *page, struct ht_page_threads *threads);

struct ht_page_devices *ht_page_devices_open(const struct ht_steps *steps);
void ht_page_devices_step(struct ht_page_devices *devices, const struct ht_step *step);
uint64_t ht_page_devices_end(const struct ht_page_devices *devices); /* 0 if there was no work */
void ht_page_add_devices(struct ht_page *page, struct ht_page_devices *devices);

struct ht_page_messages *ht_page_messages_open(struct ht_steps *steps);
void ht_page_messages_step(struct ht_page_messages *messages, const struct ht_step *step);
void ht_page_add_messages(struct ht_page *page, struct ht_page_messages *messages);

void ht_page_add_recording(struct ht_page *page, const struct ht_steps *steps);

#endif
