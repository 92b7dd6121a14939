/* What to collect, read from the HETRACE_ variables by the launcher and the library alike. */
#ifndef HT_SESSION_CONFIG_H
#define HT_SESSION_CONFIG_H

#include "schema/catalog.h"

enum ht_mode { HT_MODE_MINIMAL, HT_MODE_DEFAULT, HT_MODE_FULL };

#define HT_MAX_SAMPLE_HZ 10000
#define HT_CONFIG_TEXT 4096
#define HT_CONFIG_PROBLEM 256

struct ht_config {
    uint64_t apis; /* a bit for each of ht_api_names */
    enum ht_mode mode;
    bool device;
    bool force;
    bool use_libomp;
    bool telemetry;
    bool starts_stopped;
    bool compress;
    uint64_t ring_size, max_size; /* 0 for no limit */
    uint64_t hang_timeout_ns;     /* 0 for none */
    bool python_calls;
    bool through_lttng;
    uint32_t sample_hz; /* 0 for none */
    bool dump_sources, dump_buffers;
    /* Copies, since the program may rewrite its environment. Each is "" when not given. */
    char only[HT_CONFIG_TEXT];
    char skip[HT_CONFIG_TEXT];
    char tools[HT_CONFIG_TEXT];
    char ranks[HT_CONFIG_TEXT];
    char dump_kernels[HT_CONFIG_TEXT];
    char dump_launches[HT_CONFIG_TEXT];
};

/* Returns false, with the reason in `problem`, if a value makes no sense. */
bool ht_config_read(struct ht_config *config, char problem[HT_CONFIG_PROBLEM]);

/* Turns a list of API names into bits. */
bool ht_config_parse_apis(const char *list, uint64_t *apis, char problem[HT_CONFIG_PROBLEM]);

bool ht_mode_selects(enum ht_mode mode, enum ht_class class);

/* An empty or NULL list is no filter. */
bool ht_filters_select(const char *only, const char *skip, const char *function);

/* Whether an item such as "4", "4-7" or "all" takes in a number. */
bool ht_item_has_number(const char *item, size_t length, long number);

/* A process with no rank is always selected. */
bool ht_config_selects_rank(const struct ht_config *config, int rank);

/* Whether to keep the buffers of a kernel's launch. Launches count from 1. */
bool ht_config_dumps_launch(const struct ht_config *config, const char *kernel, uint64_t launch);

#endif
