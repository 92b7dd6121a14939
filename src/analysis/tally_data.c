/* A tally for programs: JSON and CSV, which have the same fields. */
#include "analysis/tally.h"
#include "reader/devices.h"
#include "util/escape.h"

#include <inttypes.h>

enum form { JSON, CSV_HEADING, CSV };

struct writer {
    struct ht_out *out;
    enum form form;
    bool started;
};

/* Returns whether the value should follow. */
static bool begin_field(struct writer *writer, const char *key)
{
    if (writer->started)
        ht_out_text(writer->out, writer->form == JSON ? ", " : ",");
    writer->started = true;
    if (writer->form == JSON)
        ht_out_char(writer->out, '"');
    if (writer->form != CSV)
        ht_out_text(writer->out, key);
    if (writer->form == JSON)
        ht_out_text(writer->out, "\": ");
    return writer->form != CSV_HEADING;
}

static void text_field(struct writer *writer, const char *key, const char *text)
{
    if (!begin_field(writer, key))
        return;
    if (writer->form == CSV)
        ht_out_csv(writer->out, text ? text : "");
    else if (text)
        ht_out_json(writer->out, text, strlen(text));
    else
        ht_out_text(writer->out, "null");
}

static void number_field(struct writer *writer, const char *key, uint64_t number)
{
    if (begin_field(writer, key))
        ht_out_unsigned(writer->out, number);
}

static void place_fields(struct writer *writer, const char *file, int64_t line)
{
    bool known = file && file[0];

    text_field(writer, "file", known ? file : NULL);
    if (known)
        number_field(writer, "line", (uint64_t)line);
    else
        text_field(writer, "line", NULL);
}

static void spread_fields(struct writer *writer, const struct ht_spread *spread)
{
    number_field(writer, "rank_min_ns", spread->min);
    number_field(writer, "rank_mean_ns", spread->mean);
    number_field(writer, "rank_max_ns", spread->max);
    number_field(writer, "min_rank", (uint64_t)spread->min_rank);
    number_field(writer, "max_rank", (uint64_t)spread->max_rank);
}

static void device_fields(struct writer *writer, const struct ht_group *group)
{
    static const struct ht_device_entry unknown;
    const struct ht_device *device =
        group->host ? ht_device_numbered(group->host, (uint64_t)group->value) : NULL;
    const struct ht_device_entry *it = device ? &device->identity : &unknown;

    text_field(writer, "device_name", it->name[0] ? it->name : NULL);
    text_field(writer, "uuid", it->uuid[0] ? it->uuid : NULL);
    text_field(writer, "pci_address", it->address[0] ? it->address : NULL);
    text_field(writer, "sub_device", it->part[0] ? it->part : NULL);
}

static void write_row(struct ht_out *out, enum form form, const struct ht_tally *tally,
                      const struct ht_row *row, uint32_t number)
{
    struct writer writer = {out, form, false};
    enum ht_by by = tally->options.by;
    const struct ht_group *group = &row->group;

    text_field(&writer, "section", ht_section_names[row->section]);
    text_field(&writer, "api", row->api);
    text_field(&writer, "name", row->name);
    number_field(&writer, "calls", row->totals.calls);
    number_field(&writer, "failed", row->totals.failed);
    number_field(&writer, "total_ns", row->totals.total);
    number_field(&writer, "self_ns", row->totals.self);
    number_field(&writer, "min_ns", row->totals.min);
    number_field(&writer, "max_ns", row->totals.max);
    number_field(&writer, "bytes", row->totals.bytes);
    number_field(&writer, "unfinished", row->totals.calls - row->totals.returned);
    if (tally->has_python)
        place_fields(&writer, row->file, row->line);
    if (tally->spreads)
        spread_fields(&writer,
                      form == CSV_HEADING ? &(struct ht_spread){0} : &tally->spreads[number]);
    if (by == HT_BY_LINE) {
        place_fields(&writer, group->file, group->value);
        text_field(&writer, "function", group->function);
    } else if (by == HT_BY_RANGE || (by != HT_BY_NOTHING && group->value < 0))
        text_field(&writer, ht_by_names[by], group->range);
    else if (by != HT_BY_NOTHING)
        number_field(&writer, ht_by_names[by], (uint64_t)group->value);
    if (by == HT_BY_THREAD)
        number_field(&writer, "process", (uint64_t)group->pid);
    if (by == HT_BY_PROCESS || by == HT_BY_THREAD || by == HT_BY_DEVICE)
        text_field(&writer, "host", group->host ? group->host->preamble.hostname : NULL);
    if (tally->has_sent)
        number_field(&writer, "sent_bytes", row->totals.sent);
    if (by == HT_BY_DEVICE)
        device_fields(&writer, group);
}

static void write_rows(const struct ht_tally *tally, struct ht_out *out, enum form form)
{
    size_t written = 0;

    HT_EACH (table, tally->tables) {
        ht_numbers numbers = ht_tally_select(tally, table, HT_ALL_ROWS, tally->options.top).largest;

        HT_EACH (number, numbers) {
            struct ht_row row = ht_rows_get(&tally->rows, *number);

            if (form == JSON)
                ht_out_text(out, written++ ? ",\n    {" : "\n    {");
            write_row(out, form, tally, &row, *number);
            ht_out_char(out, form == JSON ? '}' : '\n');
        }
        free(numbers.items);
    }
}

static void write_lines(const struct ht_tally *tally, struct ht_out *out)
{
    ht_out_text(out, ",\n  \"python_lines\": [");
    for (size_t i = 0; i < tally->lines.count && (!tally->options.top || i < tally->options.top);
         i++) {
        const struct ht_line_cost *cost = &tally->lines.items[i];
        struct writer writer = {out, JSON, false};

        ht_out_text(out, i ? ",\n    {" : "\n    {");
        place_fields(&writer, cost->file, cost->line);
        text_field(&writer, "function", cost->function);
        number_field(&writer, "device_operations", cost->device.calls);
        number_field(&writer, "device_ns", cost->device.total);
        number_field(&writer, "calls", cost->calls.calls);
        number_field(&writer, "host_ns", cost->calls.self);
        ht_out_char(out, '}');
    }
    ht_out_text(out, "\n  ]");
}

static void write_count(struct ht_out *out, const char *key, uint64_t count)
{
    ht_out_format(out, "  \"%s\": %" PRIu64 ",\n", key, count);
}

void ht_tally_write_run_json(const struct ht_tally *tally, const char *separator,
                             struct ht_out *out)
{
    const struct ht_run *run = &tally->run;

    ht_out_format(out, "\"elapsed_ns\": %" PRIu64 "%s\"exit\": ", run->elapsed_ns, separator);
    if (!run->has_exit)
        ht_out_text(out, "null");
    else if (run->signal)
        ht_out_format(out, "{\"status\": null, \"signal\": %d}", run->signal);
    else
        ht_out_format(out, "{\"status\": %d, \"signal\": null}", run->status);
}

void ht_tally_write_json(const struct ht_tally *tally, struct ht_out *out)
{
    ht_out_text(out, "{\n  \"schema\": 1,\n");
    write_count(out, "hosts", tally->hosts);
    write_count(out, "processes", tally->processes);
    write_count(out, "threads", tally->threads);
    if (tally->ranks)
        write_count(out, "ranks", tally->ranks);
    write_count(out, "events", tally->events);
    write_count(out, "lost_events", tally->lost_events);
    if (tally->dropped_events)
        write_count(out, "dropped_events", tally->dropped_events);
    ht_out_text(out, "  ");
    ht_tally_write_run_json(tally, ",\n  ", out);
    ht_out_format(out, ",\n  \"complete\": %s,\n  \"rows\": [", tally->complete ? "true" : "false");
    write_rows(tally, out, JSON);
    ht_out_text(out, tally->tables.count ? "\n  ]" : "]");
    if (tally->lines.count)
        write_lines(tally, out);
    ht_out_text(out, "\n}\n");
}

void ht_tally_write_csv(const struct ht_tally *tally, struct ht_out *out)
{
    write_row(out, CSV_HEADING, tally, &(struct ht_row){0}, 0);
    ht_out_char(out, '\n');
    write_rows(tally, out, CSV);
}
