/* A validation as text and as JSON. */
#include "analysis/validate/validate.h"
#include "util/table.h"

static void write_amount(struct ht_out *out, uint64_t count, const char *noun, const char *after)
{
    ht_out_format(out, "%s %s%s%s", ht_count(count).text, noun, count == 1 ? "" : "s", after);
}

void ht_validation_write_text(const struct ht_validation *validation, struct ht_out *out)
{
    const struct ht_findings *findings = &validation->findings;
    size_t notes = ht_findings_count(findings, HT_SEVERITY_NOTE);

    ht_findings_write_text(findings, out);
    ht_stand_downs_write_text(&validation->stood_down, out);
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
    ht_out_text(out, ",\"stood_down\":");
    ht_stand_downs_write_json(&validation->stood_down, out);
    ht_out_text(out, ",\"findings\":");
    ht_findings_write_json(&validation->findings, out);
    ht_out_text(out, "}\n");
}
