/* Naming the items of --only, --skip and their like that matched nothing. */
#include "launch/unmatched.h"

#include "session/process_log.h"
#include "session/spelling.h"
#include "session/text.h"
#include "util/map.h"
#include "util/report.h"

#include <stdio.h>

static const struct {
    const char *option, *subject;
} filters[HT_FILTERS] = {
    [HT_FILTER_ONLY] = {"only", "call that the program made"},
    [HT_FILTER_SKIP] = {"skip", "call that the program made"},
    [HT_FILTER_RANKS] = {"ranks", "rank of the job"},
    [HT_FILTER_DUMP_KERNELS] = {"dump-kernels", "kernel that was launched"},
    [HT_FILTER_DUMP_LAUNCHES] = {"dump-launches", "launch"},
};

struct gathering {
    const struct ht_config *config;
    struct ht_filter_matches matches;
};

/* The process log has every rank that started, whether or not it made a call. */
static void add_ranks(struct gathering *gathering, const char *folder)
{
    char path[PATH_MAX];
    FILE *log = fopen(ht_process_log_path(path, folder), "re");

    for (struct ht_process_entry entry; log && fread(&entry, sizeof entry, 1, log);) {
        if (entry.change >= HT_PROCESS_LAUNCHED && entry.change <= HT_PROCESS_EXECUTED)
            ht_filters_note_rank(&gathering->matches, gathering->config, entry.value);
    }
    if (log)
        fclose(log);
}

static void add_host(const char *trace, const char *name, void *context)
{
    struct gathering *gathering = context;
    struct ht_session_page page;
    char folder[PATH_MAX];

    if (name[0] == '.' || !ht_session_read(ht_path(folder, "%s/%s", trace, name), &page))
        return;
    for (size_t filter = 0; filter < HT_FILTERS; filter++)
        gathering->matches.items[filter] |= page.matches.items[filter];
    if (gathering->config->ranks[0])
        add_ranks(gathering, folder);
}

/* Whether a pattern matches any function that hetrace knows. If not, `hint` may name a near one. */
static bool is_known(const char *pattern, size_t length, struct ht_hint *hint)
{
    HT_VECTOR(const char *) names = {0};
    struct ht_map texts = {0};
    bool known = false;

    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const char *list = ht_unit_infos[unit].functions, *name;

        for (size_t size; !known && ht_next_item(&list, &name, &size);) {
            HT_PUSH(names, ht_map_intern(&texts, name, size));
            known = ht_pattern_matches(pattern, length, names.items[names.count - 1]);
        }
    }
    if (!known)
        *hint = ht_did_you_mean(pattern, length, "", names.items, names.count);
    free(names.items);
    ht_map_free(&texts);
    return known;
}

static void report_list(enum ht_filter filter, const char *list, uint64_t matched)
{
    const char *item;
    size_t length;

    for (unsigned i = 0; i < HT_FILTER_ITEMS && ht_next_item(&list, &item, &length); i++) {
        struct ht_hint hint = {""};

        if (matched >> i & 1)
            continue;

        /* One list may serve many programs, each of which calls only some of its functions. */
        if (filter <= HT_FILTER_SKIP && is_known(item, length, &hint) && matched)
            continue;
        ht_report("--%s '%.*s' matches no %s%s", filters[filter].option, (int)length, item,
                  filters[filter].subject, hint.text);
    }
}

void ht_report_unmatched(const char *trace, const struct ht_config *config)
{
    struct gathering gathering = {.config = config};
    bool has_read = false;

    for (enum ht_filter filter = 0; filter < HT_FILTERS; filter++) {
        const char *list = ht_filter_list(config, filter);

        if (list[0] && (has_read = has_read || ht_list(trace, add_host, &gathering) == 0))
            report_list(filter, list, gathering.matches.items[filter]);
    }
}
