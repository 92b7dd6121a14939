/* Findings as text and as JSON. */
#include "analysis/findings.h"
#include "util/escape.h"
#include "util/table.h"
#include "util/terminal.h"

static void write_visible(struct ht_out *out, const char *before, const char *text)
{
    ht_out_text(out, before);
    ht_out_visible(out, text, strlen(text));
}

static void write_call(struct ht_out *out, const struct ht_moment *moment)
{
    if (moment->class)
        write_visible(out, " ", moment->class->name);
    if (moment->origin) {
        ht_out_text(out, " at ");
        ht_out_origin(out, moment->origin);
    }
}

static void write_where(struct ht_out *out, const struct ht_finding *finding)
{
    const struct ht_moment *at = &finding->at;

    if (!at->class && !at->origin)
        return;
    ht_out_text(out, at->class ? "    in" : "   ");
    write_call(out, at);
    if (finding->ranks.count) {
        ht_out_text(out, ht_ranks_count(&finding->ranks) > 1 ? ", ranks " : ", rank ");
        ht_out_ranks(out, &finding->ranks);
    } else if (at->thread) {
        ht_out_format(out, ", pid %d", at->thread->process->pid);
    }
    if (finding->count > 1)
        ht_out_format(out, ", %s times", ht_count(finding->count).text);
    ht_out_char(out, '\n');
}

void ht_findings_write_text(const struct ht_findings *findings, struct ht_out *out)
{
    static const char *const colours[] = {"\033[1;31m", "\033[1;35m", "\033[1;36m"};
    bool colour = ht_wants_colour(out);

    HT_EACH (each, findings->list) {
        const struct ht_finding *finding = *each;

        ht_out_text(out, colour ? colours[finding->rule->severity] : "");
        ht_out_text(out, ht_severity_names[finding->rule->severity]);
        write_visible(out, colour ? ":\033[0;1m " : ": ", finding->message);
        ht_out_text(out, colour ? HT_PLAIN : "");
        ht_out_format(out, " [%s]\n", finding->rule->name);
        write_where(out, finding);
        HT_EACH (detail, finding->details) {
            write_visible(out, "    ", detail->text);
            write_call(out, &detail->moment);
            ht_out_char(out, '\n');
        }
        ht_out_char(out, '\n');
    }
}

static void write_text_member(struct ht_out *out, const char *key, const char *text)
{
    ht_out_format(out, ",\"%s\":", key);
    if (text)
        ht_out_json(out, text, strlen(text));
    else
        ht_out_text(out, "null");
}

static void write_number_member(struct ht_out *out, const char *key, bool known, uint64_t number)
{
    ht_out_format(out, ",\"%s\":", key);
    if (known)
        ht_out_unsigned(out, number);
    else
        ht_out_text(out, "null");
}

static void write_moment(struct ht_out *out, const struct ht_moment *moment, int32_t rank)
{
    const struct ht_origin *origin = ht_origin_resolve(moment->origin);
    const struct ht_traced_thread *thread = moment->thread;

    write_text_member(out, "api", moment->class ? moment->class->api : NULL);
    write_text_member(out, "call", moment->class ? moment->class->name : NULL);
    write_text_member(out, "function", origin ? origin->function : NULL);
    write_text_member(out, "file", origin ? origin->file : NULL);
    write_number_member(out, "line", origin && origin->file, origin ? (uint64_t)origin->line : 0);
    write_text_member(out, "host", thread ? thread->process->host->preamble.hostname : NULL);
    write_number_member(out, "rank", rank >= 0, (uint64_t)rank);
    write_number_member(out, "pid", thread, thread ? (uint32_t)thread->process->pid : 0);
    write_number_member(out, "tid", thread, thread ? (uint32_t)thread->tid : 0);
    write_number_member(out, "time_ns", moment->time_ns, moment->time_ns);
}

static void write_json(struct ht_out *out, const struct ht_finding *finding)
{
    ht_out_format(out, "{\"rule\":\"%s\",\"severity\":\"%s\"", finding->rule->name,
                  ht_severity_names[finding->rule->severity]);
    write_text_member(out, "message", finding->message);
    write_moment(out, &finding->at, finding->rank);
    ht_out_text(out, ",\"ranks\":");
    ht_out_ranks_json(out, &finding->ranks);
    write_number_member(out, "count", true, finding->count);
    write_number_member(out, "stake_ns", finding->stake_ns, finding->stake_ns);
    ht_out_text(out, ",\"details\":[");
    HT_EACH (detail, finding->details) {
        const struct ht_traced_thread *thread = detail->moment.thread;

        ht_out_text(out, detail == finding->details.items ? "{\"text\":" : ",{\"text\":");
        ht_out_json(out, detail->text, strlen(detail->text));
        write_moment(out, &detail->moment, thread ? thread->process->rank : HT_NO_RANK);
        ht_out_char(out, '}');
    }
    ht_out_text(out, "]}");
}

void ht_findings_write_json(const struct ht_findings *findings, struct ht_out *out)
{
    ht_out_char(out, '[');
    HT_EACH (finding, findings->list) {
        ht_out_text(out, finding == findings->list.items ? "\n" : ",\n");
        write_json(out, *finding);
    }
    ht_out_char(out, ']');
}
