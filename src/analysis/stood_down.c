/* Gathering and writing the rules that stood down. */
#include "analysis/stood_down.h"

#include "util/escape.h"

struct entry {
    const struct ht_rule *rule;
    const char *why;
    ht_ranks ranks;
};

void ht_stand_downs_add(ht_stand_downs *all, const struct ht_rule *rule,
                        const struct ht_traced_process *process, const char *why)
{
    const void *key[] = {rule, ht_map_intern(&all->reasons, why, strlen(why))};
    struct entry *entry = ht_dict_add(&all->entries, key, sizeof key, sizeof *entry);

    entry->rule = rule;
    entry->why = key[1];
    if (process)
        ht_ranks_add(&entry->ranks, process->rank);
}

void ht_stand_downs_free(ht_stand_downs *all)
{
    HT_EACH (entry, all->entries.values)
        free(((struct entry *)*entry)->ranks.items);
    ht_dict_free(&all->entries);
    ht_map_free(&all->reasons);
}

static bool same_cause(const struct entry *a, const struct entry *b)
{
    return a->why == b->why && a->ranks.count == b->ranks.count &&
           (!a->ranks.count ||
            memcmp(a->ranks.items, b->ranks.items, a->ranks.count * sizeof *a->ranks.items) == 0);
}

void ht_stand_downs_write_text(const ht_stand_downs *all, struct ht_out *out)
{
    struct entry *const *list = (void *)all->entries.values.items;
    size_t count = all->entries.values.count;

    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (!same_cause(list[first], list[i]))
            first++;
        if (first < i)
            continue;
        ht_out_text(out, "Not checked in full");
        if (list[i]->ranks.count) {
            ht_out_text(out, ht_ranks_count(&list[i]->ranks) > 1 ? " on ranks " : " on rank ");
            ht_out_ranks(out, &list[i]->ranks);
        }
        ht_out_text(out, ", because ");
        ht_out_visible(out, list[i]->why, strlen(list[i]->why));
        for (size_t k = i; k < count; k++) {
            if (same_cause(list[k], list[i]))
                ht_out_format(out, "%s%s", k == i ? ":\n    " : ", ", list[k]->rule->name);
        }
        ht_out_text(out, "\n\n");
    }
}

void ht_stand_downs_write_json(const ht_stand_downs *all, struct ht_out *out)
{
    ht_out_char(out, '[');
    HT_EACH (each, all->entries.values) {
        const struct entry *entry = *each;

        ht_out_text(out, each == all->entries.values.items ? "\n" : ",\n");
        ht_out_format(out, "{\"rule\":\"%s\",\"reason\":", entry->rule->name);
        ht_out_json(out, entry->why, strlen(entry->why));
        ht_out_text(out, ",\"ranks\":");
        ht_out_ranks_json(out, &entry->ranks);
        ht_out_char(out, '}');
    }
    ht_out_char(out, ']');
}
