/* Noting which items of --only, --skip and their like have matched. */
#include "session/filters.h"

#include "session/text.h"

const char *ht_filter_list(const struct ht_config *config, enum ht_filter filter)
{
    const char *const lists[HT_FILTERS] = {config->only, config->skip, config->ranks,
                                           config->dump_kernels, config->dump_launches};

    return lists[filter];
}

/* The items are patterns if there is a `name`, and else ranges of numbers. */
static void note(struct ht_filter_matches *matches, const struct ht_config *config,
                 enum ht_filter filter, const char *name, long number)
{
    const char *list = ht_filter_list(config, filter), *item;
    size_t length;

    for (unsigned i = 0; i < HT_FILTER_ITEMS && ht_next_item(&list, &item, &length); i++) {
        uint64_t bit = UINT64_C(1) << i;

        if (!(matches->items[filter] & bit) && (name ? ht_pattern_matches(item, length, name)
                                                     : ht_item_has_number(item, length, number)))
            matches->items[filter] |= bit;
    }
}

void ht_filters_note_call(struct ht_filter_matches *matches, const struct ht_config *config,
                          const char *function)
{
    if (config->only[0])
        note(matches, config, HT_FILTER_ONLY, function, 0);
    if (config->skip[0])
        note(matches, config, HT_FILTER_SKIP, function, 0);
}

void ht_filters_note_rank(struct ht_filter_matches *matches, const struct ht_config *config,
                          int rank)
{
    note(matches, config, HT_FILTER_RANKS, NULL, rank);
}

void ht_filters_note_launch(struct ht_filter_matches *matches, const struct ht_config *config,
                            const char *kernel, uint64_t launch)
{
    note(matches, config, HT_FILTER_DUMP_KERNELS, kernel, 0);
    if (!config->dump_kernels[0] || ht_list_matches(config->dump_kernels, kernel))
        note(matches, config, HT_FILTER_DUMP_LAUNCHES, NULL, (long)launch);
}
