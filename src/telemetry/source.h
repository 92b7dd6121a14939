/* A source of counters, and what it records them with. Each source has a thread to itself. */
#ifndef HT_TELEMETRY_SOURCE_H
#define HT_TELEMETRY_SOURCE_H

#include "capture/process.h"
#include "util/memory.h"

#include <sys/types.h>

#define HT_SOURCE_NAME 32

struct ht_source {
    const char *title;
    /* Returns false if there is nothing to sample. It warns unless the source is simply absent. */
    bool (*open)(void);
    void (*sample)(void);
};

extern const struct ht_source ht_programs_source, ht_nvml_source, ht_amdgpu_source,
    ht_sysman_source;

/* Puts a program on the host's list, which is open as `list`, for whichever sampler is at work. */
int ht_programs_enlist(int list, pid_t program, int rank);

/* Whether any process of those programs is recording. Any thread may ask. */
bool ht_programs_are_recording(void);

enum ht_counter {
    HT_COUNTER_CPU_TIME,
    HT_COUNTER_CPU_USE,
    HT_COUNTER_MEMORY,
    HT_COUNTER_POWER,
    HT_COUNTER_CLOCK,
    HT_COUNTER_MEMORY_CLOCK,
    HT_COUNTER_BUSY,
};

/* Whether the counters that this thread records from now on are kept. */
void ht_counters_enable(bool on);

void ht_counter_record(const char *source, enum ht_counter counter, uint64_t value);

/* `source` ends with a colon and the device's number. Empty strings are recorded as "unknown". */
void ht_counter_describe(const char *source, const char *name, const char *address);

/* NULL if it is not installed. One that is there and cannot be loaded also gives a warning. */
void *ht_vendor_open(const char *library);
void *ht_vendor_function(void *library, const char *name);

/* Fills `functions` from a list of names. Warns, and returns false, if one is missing. */
bool ht_vendor_bind(void *library, const char *title, const char *const *names, size_t count,
                    void *functions);

#endif
