/* Advice as text and as JSON. */
#include "analysis/advise/advise.h"
#include "util/table.h"

#include <inttypes.h>

void ht_advice_write_text(const struct ht_advice *advice, struct ht_out *out)
{
    size_t count = advice->findings.list.count;

    ht_findings_write_text(&advice->findings, out);
    ht_stand_downs_write_text(&advice->stood_down, out);
    ht_out_format(out, "%s finding%s in a run of %s", count ? ht_count(count).text : "No",
                  count == 1 ? "" : "s", ht_duration(advice->run_ns).text);
    if (advice->trivial)
        ht_out_format(out, "; --all shows %s too small to matter", ht_count(advice->trivial).text);
    ht_out_text(out, advice->complete ? "\n" : "; the trace is incomplete\n");
}

void ht_advice_write_json(const struct ht_advice *advice, struct ht_out *out)
{
    ht_out_format(out,
                  "{\"schema\":1,\"complete\":%s,\"run_ns\":%" PRIu64 ",\"trivial\":%" PRIu64
                  ",\"stood_down\":",
                  advice->complete ? "true" : "false", advice->run_ns, advice->trivial);
    ht_stand_downs_write_json(&advice->stood_down, out);
    ht_out_text(out, ",\"findings\":");
    ht_findings_write_json(&advice->findings, out);
    ht_out_text(out, "}\n");
}
