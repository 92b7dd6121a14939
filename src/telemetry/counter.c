/* Writing counters into the host's trace. */
#include "generated/core.h"
#include "session/device_log.h"
#include "telemetry/source.h"

#include <stdio.h>

static const char *const names[] = {
    [HT_COUNTER_CPU_TIME] = "cpu_time_ns", [HT_COUNTER_CPU_USE] = "cpu_percent",
    [HT_COUNTER_MEMORY] = "memory_bytes",  [HT_COUNTER_POWER] = "power_milliwatts",
    [HT_COUNTER_CLOCK] = "clock_mhz",      [HT_COUNTER_MEMORY_CLOCK] = "memory_clock_mhz",
    [HT_COUNTER_BUSY] = "busy_percent",
};

static __thread bool enabled;

void ht_counters_enable(bool on)
{
    enabled = on;
}

/* A stream opened before the first event draws no process number, so it is not the program's. */
static bool open_stream(void)
{
    struct ht_writer *writer = ht_writer();

    if (writer && (writer->units || ht_stream_open(writer, HT_UNIT_core) == 0))
        return true;
    ht_stream_lose(writer, 1);
    return false;
}

void ht_counter_record(const char *source, enum ht_counter counter, uint64_t value)
{
    if (enabled && open_stream())
        ht_core_emit_counter(source, names[counter], value);
}

void ht_counter_describe(const char *source, const char *name, const char *address)
{
    struct ht_device_entry entry = {.number = (uint32_t)strtoul(strchr(source, ':') + 1, NULL, 10)};

    entry.unmasked = entry.number;
    snprintf(entry.api, sizeof entry.api, "%s", source);
    snprintf(entry.name, sizeof entry.name, "%s", name);
    snprintf(entry.address, sizeof entry.address, "%s", address);
    if (address[0])
        ht_device_log_add(&ht_process.session, &entry);
    if (open_stream())
        ht_core_emit_counter_source(source, name[0] ? name : "unknown",
                                    address[0] ? address : "unknown");
}
