/* An explanation as text and as JSON. */
#include "analysis/explain/explain.h"
#include "util/table.h"

void ht_explanation_write_text(const struct ht_explanation *explanation, struct ht_out *out)
{
    ht_findings_write_text(&explanation->findings, out);
    if (!explanation->findings.list.count)
        ht_out_format(out, "No hang and no crash in %s call%s.\n",
                      ht_count(explanation->calls).text, explanation->calls == 1 ? "" : "s");
    if (!explanation->complete)
        ht_out_text(out, "The trace is incomplete.\n");
}

void ht_explanation_write_json(const struct ht_explanation *explanation, struct ht_out *out)
{
    ht_out_format(
        out, "{\"schema\":1,\"complete\":%s,\"calls\":", explanation->complete ? "true" : "false");
    ht_out_unsigned(out, explanation->calls);
    ht_out_text(out, ",\"findings\":");
    ht_findings_write_json(&explanation->findings, out);
    ht_out_text(out, "}\n");
}
