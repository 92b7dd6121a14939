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
    size_t number = ht_map_add(&findings->keys, key, sizeof key);
    int32_t rank = at.thread ? at.thread->process->rank : HT_NO_RANK;

    if (number == findings->list.count) {
        HT_PUSH(findings->list, ht_zalloc(sizeof(struct ht_finding)));
        *findings->list.items[number] = (struct ht_finding){
            .rule = rule, .at = at, .message = ht_format_list(format, arguments), .rank = rank};
    }

    struct ht_finding *finding = findings->list.items[number];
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

void ht_finding_free(struct ht_finding *finding)
{
    HT_EACH (detail, finding->details)
        free(detail->text);
    free(finding->details.items);
    free(finding->ranks.items);
    free(finding->message);
    free(finding);
}

void ht_findings_free(struct ht_findings *findings)
{
    HT_EACH (finding, findings->list)
        ht_finding_free(*finding);
    free(findings->list.items);
    ht_map_free(&findings->keys);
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
