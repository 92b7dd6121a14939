/* Telemetry as RPD keeps it: one row for each stretch of time in which a counter held its value. */
#include "compat/rpd/rows.h"
#include "session/text.h"

#include <inttypes.h>
#include <stdio.h>

struct counter {
    char *name;
    const char *device_type;
    int64_t device;
    uint64_t value, since_ns, latest_ns;
};

static void write_stretch(struct ht_rpd_rows *rows, const struct counter *counter)
{
    /* The two that RPD samples itself get its names and units. */
    bool power = strcmp(counter->name, "power_milliwatts") == 0;
    bool clock = strcmp(counter->name, "clock_mhz") == 0;
    char value[32];

    if (power)
        snprintf(value, sizeof value, "%.3f", (double)counter->value / 1000);
    else
        snprintf(value, sizeof value, "%" PRIu64, counter->value);
    HT_RPD_INSERT(rows->rpd, HT_RPD_MONITOR, HT_RPD_TEXT(counter->device_type),
                  HT_RPD_NUMBER(counter->device),
                  HT_RPD_TEXT(power   ? "power"
                              : clock ? "sclk"
                                      : counter->name),
                  HT_RPD_NUMBER(ht_rpd_time(rows, counter->since_ns)),
                  HT_RPD_NUMBER(ht_rpd_time(rows, counter->latest_ns)), HT_RPD_TEXT(value));
}

void ht_rpd_monitor_add(struct ht_rpd_rows *rows, const struct ht_step *step)
{
    size_t source_size, name_size;
    const char *source = ht_record_text(step->record, "source", &source_size);
    const char *name = ht_record_text(step->record, "name", &name_size);
    int64_t node = ht_rpd_node(rows, step->thread->process->host);
    uint64_t value = ht_record_number(step->record, "value");
    char *key =
        ht_format("%.*s %" PRId64 " %.*s", (int)source_size, source, node, (int)name_size, name);
    struct counter *counter = ht_dict_add(&rows->counters, key, strlen(key), sizeof *counter);

    counter->latest_ns = step->time_ns;
    if (!counter->name) {
        const char *colon = memchr(key, ':', strnlen(source, source_size));
        bool program = !colon || ht_starts_with(key, "rank:");
        int64_t number = colon ? (int32_t)strtol(colon + 1, NULL, 10) : 0;

        key[strnlen(source, source_size)] = '\0';

        const struct ht_device *device =
            ht_device_find(step->thread->process->host, 0, key, (uint64_t)number);
        *counter = (struct counter){
            ht_copy_text(name, name_size),
            program ? "cpu" : "gpu",
            (device ? device->number : number) + (colon && program ? 0 : node) * HT_RPD_GPU_STRIDE,
            value,
            step->time_ns,
            step->time_ns,
        };
    } else if (value != counter->value) {
        write_stretch(rows, counter);
        counter->value = value;
        counter->since_ns = step->time_ns;
    }
    free(key);
}

void ht_rpd_monitor_finish(struct ht_rpd_rows *rows)
{
    HT_EACH (each, rows->counters.values) {
        struct counter *counter = *each;

        write_stretch(rows, counter);
        free(counter->name);
    }
    ht_dict_free(&rows->counters);
}
