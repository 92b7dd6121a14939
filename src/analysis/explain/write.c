/* An explanation as text and as JSON. */
#include "analysis/explain/explain.h"
#include "util/escape.h"
#include "util/table.h"

static bool is_told_in_details(const struct ht_finding *finding)
{
    HT_EACH (detail, finding->details) {
        if (detail->moment.class && finding->at.class &&
            detail->moment.origin == finding->at.origin &&
            strcmp(detail->moment.class->name, finding->at.class->name) == 0)
            return true;
    }
    return false;
}

void ht_explanation_write_findings(const struct ht_explanation *explanation, struct ht_out *out)
{
    HT_EACH (each, explanation->findings.list) {
        struct ht_finding finding = **each, *only = &finding;
        struct ht_rank_run failed = {finding.rank, finding.rank};

        /* The place of a crash is one rank's. The others are told of in its details. */
        if (strcmp(finding.rule->name, "crash") == 0)
            finding.ranks = (ht_ranks){&failed, finding.rank >= 0, 1};
        else if (is_told_in_details(&finding))
            finding.at = (struct ht_moment){0};
        ht_findings_write_text(&(struct ht_findings){.list = {&only, 1, 1}}, out);
    }
}

static void write_line(struct ht_out *out, const char *before, const char *text)
{
    ht_out_text(out, before);
    ht_out_visible(out, text, strlen(text));
    ht_out_text(out, ".\n");
}

static void write_verdict(const struct ht_explanation *explanation, struct ht_out *out)
{
    ht_out_format(out, "%s in %s call%s.\n",
                  explanation->unseen.count ? "Nothing wrong shows" : "No hang and no crash",
                  ht_count(explanation->calls).text, explanation->calls == 1 ? "" : "s");
    HT_EACH (text, explanation->unseen)
        write_line(out, "The trace cannot show ", *text);
    if (explanation->handled) {
        ht_out_format(out, "Parents went on after %s of their children failed",
                      ht_count(explanation->handled).text);
        write_line(out, explanation->handled > 1 ? ". The first: " : ": ",
                   explanation->first_handled);
    }
}

void ht_explanation_write_text(const struct ht_explanation *explanation, struct ht_out *out)
{
    ht_explanation_write_findings(explanation, out);
    if (!explanation->findings.list.count)
        write_verdict(explanation, out);
    if (explanation->live)
        ht_out_text(out, "The job is still running.\n");
    else if (explanation->timed_out_ns)
        ht_out_text(out, "The job was ended by --hang-timeout.\n");
    else if (!explanation->complete)
        ht_out_text(out, "The trace is incomplete.\n");
}

void ht_explanation_write_json(const struct ht_explanation *explanation, struct ht_out *out)
{
    ht_out_format(
        out, "{\"schema\":1,\"complete\":%s,\"calls\":", explanation->complete ? "true" : "false");
    ht_out_unsigned(out, explanation->calls);
    ht_out_format(out, ",\"timed_out\":%s", explanation->timed_out_ns ? "true" : "false");
    ht_out_format(out, ",\"live\":%s", explanation->live ? "true" : "false");
    HT_EACH (text, explanation->unseen) {
        ht_out_text(out, text == explanation->unseen.items ? ",\"unseen\":[" : ",");
        ht_out_json(out, *text, strlen(*text));
    }
    ht_out_text(out, explanation->unseen.count ? "],\"findings\":" : ",\"findings\":");
    ht_findings_write_json(&explanation->findings, out);
    ht_out_text(out, "}\n");
}
