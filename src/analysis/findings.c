/* Gathering and ordering findings. */
#include "analysis/findings.h"

#include "session/text.h"

#include <stdarg.h>

const char *const ht_severity_names[] = {"error", "warning", "note"};

static struct ht_finding *add(struct ht_findings *findings, const struct ht_rule *rule,
                              uint64_t variant, struct ht_moment at, const char *format,
                              va_list arguments)
{
    /* Hosts may have schemas of their own, so a function goes by its name. */
    const char *call = at.class ? at.class->name : "";
    uint64_t key[] = {(uintptr_t)rule, (uintptr_t)at.origin, variant,
                      ht_hash(HT_HASH_SEED, call, strlen(call))};
    struct ht_finding **known = ht_dict_add(&findings->by_key, key, sizeof key, sizeof(void *));
    int32_t rank = at.thread ? at.thread->process->rank : HT_NO_RANK;

    if (!*known) {
        HT_PUSH(findings->list, *known = ht_zalloc(sizeof **known));
        **known = (struct ht_finding){
            .rule = rule, .at = at, .message = ht_format_list(format, arguments), .rank = rank};
        memcpy((*known)->key, key, sizeof key);
    }

    struct ht_finding *finding = *known;
    finding->count++;
    ht_ranks_add(&finding->ranks, rank);
    return finding;
}

struct ht_finding *ht_findings_add(struct ht_findings *findings, const struct ht_rule *rule,
                                   struct ht_moment at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct ht_finding *finding = add(findings, rule, 0, at, format, arguments);
    va_end(arguments);
    return finding;
}

struct ht_finding *ht_findings_add_apart(struct ht_findings *findings, const struct ht_rule *rule,
                                         uint64_t variant, struct ht_moment at, const char *format,
                                         ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct ht_finding *finding = add(findings, rule, variant, at, format, arguments);
    va_end(arguments);
    return finding;
}

void ht_finding_detail(struct ht_finding *finding, struct ht_moment moment, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    HT_PUSH(finding->details, (struct ht_detail){ht_format_list(format, arguments), moment});
    va_end(arguments);
}

static void free_finding(struct ht_finding *finding)
{
    HT_EACH (detail, finding->details)
        free(detail->text);
    free(finding->details.items);
    free(finding->ranks.items);
    free(finding->message);
    free(finding);
}

size_t ht_findings_remove(struct ht_findings *findings,
                          bool (*unwanted)(const struct ht_finding *, const void *),
                          const void *context)
{
    size_t before = findings->list.count, kept = 0;

    HT_EACH (finding, findings->list) {
        if (unwanted(*finding, context)) {
            ht_dict_remove(&findings->by_key, (*finding)->key, sizeof(*finding)->key);
            free_finding(*finding);
        } else {
            findings->list.items[kept++] = *finding;
        }
    }
    findings->list.count = kept;
    return before - kept;
}

void ht_findings_free(struct ht_findings *findings)
{
    HT_EACH (finding, findings->list)
        free_finding(*finding);
    free(findings->list.items);
    ht_dict_free(&findings->by_key);
}

size_t ht_findings_count(const struct ht_findings *findings, enum ht_severity severity)
{
    size_t count = 0;

    HT_EACH (finding, findings->list)
        count += (*finding)->rule->severity == severity;
    return count;
}

static int compare_findings(const void *left, const void *right)
{
    const struct ht_finding *a = *(struct ht_finding *const *)left;
    const struct ht_finding *b = *(struct ht_finding *const *)right;
    int order = HT_ORDER(b->stake_ns, a->stake_ns);

    order = order ? order : HT_ORDER(a->rule->severity, b->rule->severity);
    order = order ? order : HT_ORDER(a->at.time_ns, b->at.time_ns);
    return order ? order : strcmp(a->message, b->message);
}

void ht_findings_sort(struct ht_findings *findings)
{
    HT_SORT(findings->list, compare_findings);
}
