/* The adviser's tables: of functions, processes, threads and suspects. */
#include "analysis/advise/adviser.h"

/* How many stretches may wait in all the ledgers together, and in each however many there are. */
#define ALL_WAITING (1 << 18)
#define LEAST_WAITING 1024

static bool is_copy(const struct ht_roles *roles)
{
    return roles->of[HT_ROLE_COPY_TO].count || roles->of[HT_ROLE_COPY_FROM].count;
}

/* An API drives a device if it can copy to one. */
static bool drives_device(struct ht_adviser *adviser, const char *api)
{
    HT_EACH (schema, adviser->advice->steps.trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if ((*class)->call_class == HT_CLASS_TRANSFER && (*class)->kind == HT_EVENT_ENTRY &&
                strcmp((*class)->api, api) == 0 &&
                is_copy(ht_roles_of(&adviser->objects.book, *class)))
                return true;
        }
    }
    return false;
}

static void work_out(struct ht_adviser *adviser, struct ht_traits *traits)
{
    static const unsigned deeds[] = {[HT_CLASS_LAUNCH] = HT_DEED_LAUNCHES,
                                     [HT_CLASS_TRANSFER] = HT_DEED_TRANSFERS,
                                     [HT_CLASS_WAIT] = HT_DEED_WAITS,
                                     [HT_CLASS_POLL] = 0};
    const struct ht_roles *roles = traits->roles;
    const struct ht_event_class *class = roles->entry;
    bool allocates = roles->of[HT_ROLE_CREATES].count || roles->of[HT_ROLE_RELEASES].count;

    traits->of_runtime = (class->exit && class->exit->status) || class->causes_device_work ||
                         allocates || roles->of[HT_ROLE_WAITS_EVENT].count;
    traits->of_device = traits->of_runtime && drives_device(adviser, class->api);
    traits->build = traits->of_device ? ht_build_step_of(roles) : NULL;
    traits->is_async = strstr(class->name, "Async");
    traits->pins = strstr(class->name, "HostRegister");
    traits->unpins = strstr(class->name, "HostUnregister");
    if (traits->of_device && class->call_class < HT_COUNT(deeds))
        traits->deeds = deeds[class->call_class];
    if (traits->build)
        traits->deeds |= HT_DEED_BUILDS;
    if (allocates && class->is_bookkeeping)
        traits->deeds |= HT_DEED_ALLOCATES;
    if (strcmp(class->api, "openmp") == 0 &&
        (strncmp(class->name, "implicit_", 9) == 0 || strcmp(class->name, "barrier") == 0 ||
         strcmp(class->name, "task") == 0))
        traits->deeds |= HT_DEED_MEETS;
}

const struct ht_traits *ht_traits_of(struct ht_adviser *adviser, const struct ht_event_class *entry)
{
    while (adviser->traits.count <= entry->serial)
        HT_PUSH(adviser->traits, NULL);

    struct ht_traits **traits = &adviser->traits.items[entry->serial];
    if (HT_UNLIKELY(!*traits)) {
        *traits = ht_zalloc(sizeof **traits);
        (*traits)->roles = ht_roles_of(&adviser->objects.book, entry);
        work_out(adviser, *traits);
    }
    return *traits;
}

struct ht_advised_process *ht_advised_process(struct ht_adviser *adviser,
                                              const struct ht_traced_process *process)
{
    while (adviser->processes.count <= process->index) {
        struct ht_advised_process *added = ht_zalloc(sizeof *added);

        added->traced = adviser->advice->steps.processes.items[adviser->processes.count];
        HT_PUSH(adviser->processes, added);
    }
    return adviser->processes.items[process->index];
}

struct ht_advised_thread *ht_advised_thread(struct ht_adviser *adviser,
                                            const struct ht_traced_thread *thread)
{
    while (adviser->threads.count <= thread->index)
        HT_PUSH(adviser->threads, ht_zalloc(sizeof(struct ht_advised_thread)));
    return adviser->threads.items[thread->index];
}

struct ht_suspect *ht_suspect_at(struct ht_adviser *adviser, enum ht_waste waste,
                                 struct ht_moment at)
{
    uintptr_t key[] = {waste, (uintptr_t)at.thread->process, (uintptr_t)at.class,
                       (uintptr_t)at.origin};
    struct ht_suspect *suspect = ht_dict_add(&adviser->suspects, key, sizeof key, sizeof *suspect);

    if (!suspect->at.thread)
        *suspect = (struct ht_suspect){.waste = waste, .at = at};
    return suspect;
}

void ht_adviser_enter(struct ht_adviser *adviser, struct ht_advised_process *process,
                      struct ht_stretch stretch)
{
    ht_ledger_add(&process->ledger, stretch,
                  HT_MAX(ALL_WAITING / adviser->processes.count, (size_t)LEAST_WAITING));
}

void ht_claim(struct ht_adviser *adviser, struct ht_suspect *suspect, uint64_t begin_ns,
              uint64_t end_ns)
{
    ht_adviser_enter(adviser, ht_advised_process(adviser, suspect->at.thread->process),
                     (struct ht_stretch){begin_ns, end_ns, .suspect = suspect,
                                         .level = HT_LEVEL_CLAIM + (int)suspect->waste});
}

void ht_claim_call(const struct ht_act *act, struct ht_suspect *suspect)
{
    ht_claim(act->adviser, suspect, act->at.time_ns, act->step->time_ns);
}

void ht_adviser_free(struct ht_adviser *adviser)
{
    HT_EACH (each, adviser->processes) {
        free((*each)->ledger.waiting.items);
        free((*each)->mirrors.items);
        free((*each)->memory_kinds.items);
        free((*each)->pinned.items);
        free(*each);
    }
    HT_EACH (each, adviser->threads) {
        free((*each)->seats.items);
        free(*each);
    }
    HT_EACH (each, adviser->traits)
        free(*each);
    HT_EACH (each, adviser->suspects.values) {
        free(((struct ht_suspect *)*each)->message);
        free(((struct ht_suspect *)*each)->ranks.items);
    }
    free(adviser->processes.items);
    free(adviser->threads.items);
    free(adviser->traits.items);
    ht_dict_free(&adviser->suspects);
    ht_dict_free(&adviser->submissions);
    ht_dict_free(&adviser->sources);
    ht_dict_free(&adviser->builds);
    ht_objects_free(&adviser->objects);
}
