/* What validate, explain and advise have to say, grouped, as text or JSON. */
#ifndef HT_ANALYSIS_FINDINGS_H
#define HT_ANALYSIS_FINDINGS_H

#include "reader/steps.h"
#include "util/ranks.h"

enum ht_severity { HT_SEVERITY_ERROR, HT_SEVERITY_WARNING, HT_SEVERITY_NOTE };

extern const char *const ht_severity_names[3];

struct ht_rule {
    const char *name;
    enum ht_severity severity;
    const char *summary;
};

/* A call, by who made it, where and when. Any member may be zero. It lasts as the steps do. */
struct ht_moment {
    const struct ht_event_class *class;
    const struct ht_traced_thread *thread;
    struct ht_origin *origin;
    uint64_t time_ns;
};

static inline struct ht_moment ht_moment_of(const struct ht_traced_thread *thread,
                                            const struct ht_open_call *call)
{
    return (struct ht_moment){call->entry.class, thread, call->origin, call->time_ns};
}

/* A further line of a finding: "created by", and a call; or a text alone. */
struct ht_detail {
    char *text;
    struct ht_moment moment;
};

struct ht_finding {
    const struct ht_rule *rule;
    struct ht_moment at; /* the first time that it happened */
    char *message;
    HT_VECTOR(struct ht_detail) details;
    int32_t rank; /* the one at fault; that of `at` unless it is changed */
    ht_ranks ranks;
    uint64_t count;
    uint64_t stake_ns; /* the time that advice could save, or 0 */

    uint64_t key[4];
};

/* Zero is empty. Write them before the steps that they point into are closed. */
struct ht_findings {
    HT_VECTOR(struct ht_finding *) list;
    struct ht_dict by_key; /* of pointers into the list */
};

/*
 * Repeats of a rule by one function at one place, on any rank, are one finding, which keeps its
 * first message. Its `count` is 1 the first time, which is when to add details.
 */
struct ht_finding *ht_findings_add(struct ht_findings *findings, const struct ht_rule *rule,
                                   struct ht_moment at, const char *format, ...) HT_PRINTF(4, 5);

/* The same, where those with another `variant` stay apart. */
struct ht_finding *ht_findings_add_apart(struct ht_findings *findings, const struct ht_rule *rule,
                                         uint64_t variant, struct ht_moment at, const char *format,
                                         ...) HT_PRINTF(5, 6);

void ht_finding_detail(struct ht_finding *finding, struct ht_moment moment, const char *format, ...)
    HT_PRINTF(3, 4);

/* Frees those that `unwanted` picks, and returns how many. */
size_t ht_findings_remove(struct ht_findings *findings,
                          bool (*unwanted)(const struct ht_finding *, const void *),
                          const void *context);

void ht_findings_free(struct ht_findings *findings);

size_t ht_findings_count(const struct ht_findings *findings, enum ht_severity severity);

/* By time at stake, then severity, then time. */
void ht_findings_sort(struct ht_findings *findings);

/* In colour if `out` is a terminal, unless NO_COLOR is set. */
void ht_findings_write_text(const struct ht_findings *findings, struct ht_out *out);

/* The JSON array alone, for the `findings` member of a document. */
void ht_findings_write_json(const struct ht_findings *findings, struct ht_out *out);

#endif
