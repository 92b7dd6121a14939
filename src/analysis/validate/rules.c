/* The list of checkers, and of their rules. */
#include "analysis/validate/checkers.h"
#include "util/escape.h"

HT_REGISTRY(checkers);

static int compare_checkers(const void *left, const void *right)
{
    const struct ht_checker *a = *(const struct ht_checker *const *)left;
    const struct ht_checker *b = *(const struct ht_checker *const *)right;

    return a->place != b->place ? HT_ORDER(a->place, b->place)
                                : strcmp(a->rules[0].name, b->rules[0].name);
}

ht_checkers ht_checkers_list(void)
{
    ht_checkers list = {0};

    HT_GATHER_REGISTERED(list, checkers, compare_checkers);
    return list;
}

void ht_rules_write_text(struct ht_out *out)
{
    ht_checkers list = ht_checkers_list();
    const char *title = NULL;

    HT_EACH (checker, list) {
        if (!title || strcmp(title, (*checker)->title) != 0)
            ht_out_format(out, "%s%s\n", title ? "\n" : "", (*checker)->title);
        title = (*checker)->title;
        for (size_t i = 0; i < (*checker)->rule_count; i++) {
            const struct ht_rule *rule = &(*checker)->rules[i];

            ht_out_format(out, "  %-24s %-8s %s\n", rule->name, ht_severity_names[rule->severity],
                          rule->summary);
        }
    }
    free(list.items);
}

void ht_rules_write_json(struct ht_out *out)
{
    ht_checkers list = ht_checkers_list();
    const char *separator = "\n";

    ht_out_text(out, "{\"schema\":1,\"rules\":[");
    HT_EACH (checker, list) {
        for (size_t i = 0; i < (*checker)->rule_count; i++) {
            const struct ht_rule *rule = &(*checker)->rules[i];

            ht_out_format(
                out,
                "%s{\"rule\":\"%s\",\"severity\":\"%s\",\"group\":\"%s\",\"summary\":", separator,
                rule->name, ht_severity_names[rule->severity], (*checker)->title);
            ht_out_json(out, rule->summary, strlen(rule->summary));
            ht_out_char(out, '}');
            separator = ",\n";
        }
    }
    ht_out_text(out, "]}\n");
    free(list.items);
}
