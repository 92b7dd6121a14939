/* What rules need of a trace, and which of them it lets down. */
#include "analysis/validate/checker.h"

void ht_stand_down(struct ht_validation *validation, const struct ht_rule *rule,
                   const struct ht_traced_process *process, const char *why)
{
    ht_stand_downs_add(&validation->stood_down, rule, process, why);
}

bool ht_validation_has_api(const struct ht_validation *validation, const char *api)
{
    HT_EACH (schema, validation->steps.trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if (strcmp((*class)->api, api) == 0)
                return true;
        }
    }
    return false;
}

static bool is_picked(struct ht_validation *validation, const struct ht_event_class *class,
                      ht_need *need)
{
    return class->kind == HT_EVENT_ENTRY && need(ht_roles_of(&validation->objects.book, class));
}

bool ht_validation_has(struct ht_validation *validation, ht_need *need)
{
    HT_EACH (schema, validation->steps.trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if (is_picked(validation, *class, need))
                return true;
        }
    }
    return false;
}

/* A NULL API stands for all. */
static const char *search(struct ht_validation *validation, const struct ht_traced_process *process,
                          const char *api, ht_need *need)
{
    HT_EACH (class, process->host->schema->classes) {
        const char *why =
            is_picked(validation, *class, need) && (!api || strcmp(api, (*class)->api) == 0)
                ? ht_process_lacks(process, *class)
                : NULL;

        if (why)
            return why;
    }
    return NULL;
}

const char *ht_lacks(struct ht_validation *validation, const struct ht_traced_process *process,
                     const char *api, ht_need *need)
{
    uintptr_t key[] = {process->index, (uintptr_t)api, (uintptr_t)need};
    const char **why = ht_dict_find(&validation->lacks, key, sizeof key);

    /* Filters are fixed for a process, but it may lose events at any time. */
    if (!why) {
        why = ht_dict_add(&validation->lacks, key, sizeof key, sizeof *why);
        *why = search(validation, process, api, need);
    }
    return *why ? *why : ht_process_lacks(process, NULL);
}

void ht_stand_down_if_lacking(struct ht_validation *validation, const struct ht_rule *rule,
                              ht_need *need)
{
    HT_EACH (process, validation->steps.processes) {
        const char *why = (*process)->number ? search(validation, *process, NULL, need) : NULL;

        if (why)
            ht_stand_down(validation, rule, *process, why);
    }
}

static bool is_unfounded(const struct ht_finding *finding, const void *rule)
{
    return finding->rule == rule && finding->at.thread &&
           ht_process_lacks(finding->at.thread->process, NULL);
}

void ht_withdraw_if_damaged(struct ht_validation *validation, const struct ht_rule *rule)
{
    ht_findings_remove(&validation->findings, is_unfounded, rule);
}
