/* Parsing the HETRACE_ variables. */
#include "session/config.h"

#include "session/spelling.h"
#include "session/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_SIZE 4096

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

/* The index in `words` of the one word that `value` is, or -1. */
static int choose(const char *value, const char *const *words, size_t count)
{
    const char *item, *extra;
    size_t length, extra_length;

    ht_next_item(&value, &item, &length);
    for (size_t i = 0; i < count && !ht_next_item(&(const char *){value}, &extra, &extra_length);
         i++) {
        if (ht_item_is(item, length, words[i]))
            return (int)i;
    }
    return -1;
}

static bool read_switch(const char *name, bool *on, char *problem)
{
    static const char *const words[] = {"", "1", "0", "yes", "no", "true", "false", "on", "off"};
    int chosen = choose(variable(name), words, HT_COUNT(words));

    *on = chosen % 2 == 1;
    if (chosen < 0)
        snprintf(problem, HT_CONFIG_PROBLEM, "%s is '%.40s'; use 1 or 0", name, variable(name));
    return chosen >= 0;
}

static bool read_text(const char *name, char text[HT_CONFIG_TEXT], char *problem)
{
    if (snprintf(text, HT_CONFIG_TEXT, "%s", variable(name)) < HT_CONFIG_TEXT)
        return true;
    snprintf(problem, HT_CONFIG_PROBLEM, "%s is longer than %d bytes", name, HT_CONFIG_TEXT - 1);
    return false;
}

static bool read_mode(enum ht_mode *mode, char *problem)
{
    static const char *const words[] = {"minimal", "default", "full"};
    const char *value = variable("HETRACE_MODE");
    int chosen = value[0] ? choose(value, words, HT_COUNT(words)) : HT_MODE_DEFAULT;

    if (chosen < 0)
        snprintf(problem, HT_CONFIG_PROBLEM, "unknown mode '%.40s'%s; use minimal, default or full",
                 value, ht_did_you_mean(value, strlen(value), "", words, HT_COUNT(words)).text);
    else
        *mode = (enum ht_mode)chosen;
    return chosen >= 0;
}

/* For an option whose values are two: the default, and `other`. */
static bool read_either(const char *name, const char *usual, const char *other, bool *is_other,
                        char *problem)
{
    const char *const words[] = {other, usual, ""}, *value = variable(name);
    int chosen = choose(value, words, HT_COUNT(words));

    *is_other = chosen == 0;
    if (chosen < 0)
        snprintf(problem, HT_CONFIG_PROBLEM, "%s cannot be '%.40s'%s; use %s or %s", name, value,
                 ht_did_you_mean(value, strlen(value), "", words, HT_COUNT(words)).text, other,
                 usual);
    return chosen >= 0;
}

/* Not strtod, which follows the program's locale. Returns what follows the number. */
static const char *take_decimal(const char *text, double *number)
{
    const char *at = text + strspn(text, " \t");
    double fraction = 0;

    for (*number = 0; (*at >= '0' && *at <= '9') || (*at == '.' && !fraction); at++) {
        if (*at == '.')
            fraction = 1;
        else if (fraction)
            *number += (*at - '0') * (fraction /= 10);
        else
            *number = *number * 10 + (*at - '0');
    }
    return at;
}

static bool read_timeout(uint64_t *ns, char *problem)
{
    static const char *const units[] = {"", "s", "ms", "m", "min", "h"};
    static const double seconds[] = {1, 1, 1e-3, 60, 60, 3600};
    const char *value = variable("HETRACE_HANG_TIMEOUT");
    double number;
    int unit = choose(take_decimal(value, &number), units, HT_COUNT(units));

    *ns = unit < 0 ? 0 : (uint64_t)HT_MIN(number * seconds[unit] * 1e9, 0x1p62);
    if (value[0] && !*ns)
        snprintf(problem, HT_CONFIG_PROBLEM,
                 "--hang-timeout cannot be '%.40s'; write it like 30, 2.5s or 10min", value);
    return !value[0] || *ns;
}

static bool read_size(const char *name, const char *option, uint64_t *size, char *problem)
{
    static const char *const units[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",  "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib"};
    const char *value = variable(name);
    double number;
    const char *at = take_decimal(value, &number);
    int unit = *at == ',' ? -1 : choose(at, units, HT_COUNT(units));

    number *= (double)(UINT64_C(1) << 10 * (HT_MAX(unit, 0) / 3));
    *size = (uint64_t)HT_MIN(number, 0x1p62);
    if (!value[0] || (unit >= 0 && *size >= SMALLEST_SIZE))
        return true;
    snprintf(problem, HT_CONFIG_PROBLEM,
             "--%s cannot be '%.40s'; write a size of 4K or more, like 64M or 1.5GiB", option,
             value);
    return false;
}

static bool read_rate(uint32_t *hz, char *problem)
{
    const char *value = variable("HETRACE_SAMPLE");
    char *unit;
    unsigned long number = strtoul(value, &unit, 10);
    int scale = choose(unit, (const char *const[]){"", "hz", "k", "khz"}, 4);

    *hz = (uint32_t)HT_MIN(number, HT_MAX_SAMPLE_HZ + 1U) * (scale >= 2 ? 1000 : 1);
    if (!value[0] || (unit != value && scale >= 0 && *hz <= HT_MAX_SAMPLE_HZ))
        return true;
    snprintf(problem, HT_CONFIG_PROBLEM, "cannot sample at '%.40s'; use 1 to %d times a second",
             value, HT_MAX_SAMPLE_HZ);
    return false;
}

bool ht_config_parse_apis(const char *list, uint64_t *apis, char problem[HT_CONFIG_PROBLEM])
{
    const uint64_t all = (UINT64_C(1) << ht_api_count) - 1;
    const char *item;
    size_t length;

    for (*apis = 0; ht_next_item(&list, &item, &length);) {
        uint64_t bits = ht_item_is(item, length, "all") ? all : 0;

        for (unsigned i = 0; i < ht_api_count; i++)
            bits |= (uint64_t)ht_item_is(item, length, ht_api_names[i]) << i;
        *apis |= bits;
        if (bits)
            continue;

        /* The first API is the tracer's own, which is not for choosing. */
        int at =
            sprintf(problem, "unknown API '%.*s'%s; this build has", (int)HT_MIN(length, 40U), item,
                    ht_did_you_mean(item, length, "", ht_api_names + 1, ht_api_count - 1).text);
        for (unsigned i = 1; i < ht_api_count && at < HT_CONFIG_PROBLEM; i++)
            at += snprintf(problem + at, (size_t)(HT_CONFIG_PROBLEM - at), " %s", ht_api_names[i]);
        return false;
    }
    if (!*apis)
        *apis = all;
    return true;
}

/* 1 if `number` is in an item such as "4" or "4-7", 0 if not, and -1 if that is no such item. */
static int find_in_range(const char *item, size_t length, long number)
{
    char *end;
    long first = strtol(item, &end, 10);
    long last = *end == '-' && end[1] >= '0' ? strtol(end + 1, &end, 10) : first;

    if (end != item + length || first < 0 || last < first)
        return -1;
    return number >= first && number <= last;
}

/* The same for a list such as "0,4-7". */
static int find_number(const char *list, long number)
{
    const char *item;
    size_t length;
    int found = 0;

    while (found >= 0 && ht_next_item(&list, &item, &length))
        found |= find_in_range(item, length, number);
    return found;
}

bool ht_item_has_number(const char *item, size_t length, long number)
{
    return ht_item_is(item, length, "all") || find_in_range(item, length, number) > 0;
}

bool ht_mode_selects(enum ht_mode mode, enum ht_class class)
{
    if (class == HT_CLASS_POLL)
        return mode == HT_MODE_FULL;
    return class != HT_CLASS_OTHER || mode != HT_MODE_MINIMAL;
}

bool ht_filters_select(const char *only, const char *skip, const char *function)
{
    return !(skip && ht_list_matches(skip, function)) &&
           (!only || !only[0] || ht_list_matches(only, function));
}

bool ht_config_selects_rank(const struct ht_config *config, int rank)
{
    return rank < 0 || !config->ranks[0] || find_number(config->ranks, rank) > 0;
}

static bool is_all(const char *list)
{
    return choose(list, (const char *const[]){"all"}, 1) == 0;
}

bool ht_config_dumps_launch(const struct ht_config *config, const char *kernel, uint64_t launch)
{
    const char *launches = config->dump_launches[0] ? config->dump_launches : "1";

    return (!config->dump_kernels[0] || ht_list_matches(config->dump_kernels, kernel)) &&
           (is_all(launches) || find_number(launches, (long)launch) > 0);
}

static bool read_dump(struct ht_config *config, char *problem)
{
    const char *list = variable("HETRACE_DUMP"), *item;
    size_t length;

    config->dump_sources = config->dump_buffers = false;
    while (ht_next_item(&list, &item, &length)) {
        if (ht_item_is(item, length, "sources")) {
            config->dump_sources = true;
        } else if (ht_item_is(item, length, "buffers")) {
            config->dump_buffers = true;
        } else {
            snprintf(
                problem, HT_CONFIG_PROBLEM, "cannot dump '%.*s'%s; use sources, buffers or both",
                (int)HT_MIN(length, 40U), item,
                ht_did_you_mean(item, length, "", (const char *const[]){"sources", "buffers"}, 2)
                    .text);
            return false;
        }
    }
    if (!read_text("HETRACE_DUMP_KERNELS", config->dump_kernels, problem) ||
        !read_text("HETRACE_DUMP_LAUNCHES", config->dump_launches, problem))
        return false;
    if (!config->dump_buffers && (config->dump_kernels[0] || config->dump_launches[0])) {
        snprintf(problem, HT_CONFIG_PROBLEM, "--dump-%s needs --dump buffers",
                 config->dump_kernels[0] ? "kernels" : "launches");
        return false;
    }
    if (is_all(config->dump_launches) || find_number(config->dump_launches, 0) == 0)
        return true;
    snprintf(problem, HT_CONFIG_PROBLEM,
             "'%.40s' is no list of launches; they count from 1, as in 1,4-7, or write all",
             config->dump_launches);
    return false;
}

bool ht_config_read(struct ht_config *config, char problem[HT_CONFIG_PROBLEM])
{
    bool no_device;

    if (!ht_config_parse_apis(variable("HETRACE_API"), &config->apis, problem) ||
        !read_mode(&config->mode, problem) ||
        !read_switch("HETRACE_NO_DEVICE", &no_device, problem) ||
        !read_switch("HETRACE_FORCE", &config->force, problem) ||
        !read_switch("HETRACE_USE_LIBOMP", &config->use_libomp, problem) ||
        !read_switch("HETRACE_TELEMETRY", &config->telemetry, problem) ||
        !read_either("HETRACE_PYTHON", "off", "calls", &config->python_calls, problem) ||
        !read_either("HETRACE_TRANSPORT", "file", "lttng", &config->through_lttng, problem) ||
        !read_switch("HETRACE_NO_TRACING_FROM_START", &config->starts_stopped, problem) ||
        !read_switch("HETRACE_COMPRESS", &config->compress, problem) ||
        !read_size("HETRACE_RING", "ring", &config->ring_size, problem) ||
        !read_size("HETRACE_MAX_SIZE", "max-size", &config->max_size, problem) ||
        !read_text("HETRACE_TOOLS", config->tools, problem) ||
        !read_timeout(&config->hang_timeout_ns, problem) ||
        !read_rate(&config->sample_hz, problem) || !read_dump(config, problem) ||
        !read_text("HETRACE_ONLY", config->only, problem) ||
        !read_text("HETRACE_SKIP", config->skip, problem) ||
        !read_text("HETRACE_RANKS", config->ranks, problem))
        return false;
    config->device = !no_device;
    if (config->compress && config->through_lttng) {
        snprintf(problem, HT_CONFIG_PROBLEM, "LTTng's traces cannot be compressed");
        return false;
    }
    if ((config->ring_size != 0) + (config->max_size != 0) + config->through_lttng > 1) {
        snprintf(problem, HT_CONFIG_PROBLEM,
                 "choose one of --ring, --max-size and --transport lttng");
        return false;
    }
    if (find_number(config->ranks, 0) >= 0)
        return true;
    snprintf(problem, HT_CONFIG_PROBLEM, "'%.40s' is no list of ranks; write it like 0,4-7",
             config->ranks);
    return false;
}
