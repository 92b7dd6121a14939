/* A validation as text and as JSON. */
#include "analysis/validate/validate.h"
#include "util/escape.h"
#include "util/table.h"

static bool same_cause(const struct ht_stood_down *a, const struct ht_stood_down *b)
{
    return a->why == b->why && a->ranks.count == b->ranks.count &&
           (!a->ranks.count ||
            memcmp(a->ranks.items, b->ranks.items, a->ranks.count * sizeof *a->ranks.items) == 0);
}

/* One paragraph for each cause, with all the rules that it stopped. */
static void write_stood_down(const struct ht_validation *validation, struct ht_out *out)
{
    struct ht_stood_down *const *all = (void *)validation->stood_down.values.items;
    size_t count = validation->stood_down.values.count;

    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (!same_cause(all[first], all[i]))
            first++;
        if (first < i)
            continue;
        ht_out_text(out, "Not checked in full");
        if (all[i]->ranks.count) {
            ht_out_text(out, ht_ranks_count(&all[i]->ranks) > 1 ? " on ranks " : " on rank ");
            ht_out_ranks(out, &all[i]->ranks);
        }
        ht_out_text(out, ", because ");
        ht_out_visible(out, all[i]->why, strlen(all[i]->why));
        for (size_t k = i; k < count; k++) {
            if (same_cause(all[k], all[i]))
                ht_out_format(out, "%s%s", k == i ? ":\n    " : ", ", all[k]->rule->name);
        }
        ht_out_text(out, "\n\n");
    }
}

static void write_amount(struct ht_out *out, uint64_t count, const char *noun, const char *after)
{
    ht_out_format(out, "%s %s%s%s", ht_count(count).text, noun, count == 1 ? "" : "s", after);
}

void ht_validation_write_text(const struct ht_validation *validation, struct ht_out *out)
{
    const struct ht_findings *findings = &validation->findings;
    size_t notes = ht_findings_count(findings, HT_SEVERITY_NOTE);

    ht_findings_write_text(findings, out);
    write_stood_down(validation, out);
    write_amount(out, ht_findings_count(findings, HT_SEVERITY_ERROR), "error", ", ");
    write_amount(out, ht_findings_count(findings, HT_SEVERITY_WARNING), "warning",
                 notes ? ", " : " in ");
    if (notes)
        write_amount(out, notes, "note", " in ");
    write_amount(out, validation->calls, "call", "");
    if (validation->suppressed)
        ht_out_format(out, "; %s suppressed", ht_count(validation->suppressed).text);
    ht_out_text(out, validation->complete ? "\n" : "; the trace is incomplete\n");
}

void ht_validation_write_json(const struct ht_validation *validation, struct ht_out *out)
{
    ht_out_format(
        out, "{\"schema\":1,\"complete\":%s,\"calls\":", validation->complete ? "true" : "false");
    ht_out_unsigned(out, validation->calls);
    ht_out_text(out, ",\"suppressed\":");
    ht_out_unsigned(out, validation->suppressed);
    ht_out_text(out, ",\"stood_down\":[");
    HT_EACH (each, validation->stood_down.values) {
        const struct ht_stood_down *entry = *each;

        ht_out_text(out, each == validation->stood_down.values.items ? "\n" : ",\n");
        ht_out_format(out, "{\"rule\":\"%s\",\"reason\":", entry->rule->name);
        ht_out_json(out, entry->why, strlen(entry->why));
        ht_out_text(out, ",\"ranks\":");
        ht_out_ranks_json(out, &entry->ranks);
        ht_out_char(out, '}');
    }
    ht_out_text(out, "],\"findings\":");
    ht_findings_write_json(&validation->findings, out);
    ht_out_text(out, "}\n");
}
