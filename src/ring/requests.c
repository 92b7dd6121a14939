/* Most requests end within a few calls, so they are settled here and never become candidates. */
#include "ring/requests.h"

bool ht_bears_on_requests(const struct ht_event_class *class)
{
    struct ht_mpi_class own = {0}, exit = {0};

    if (!ht_class_has_role(class, "mpi", NULL))
        return false;
    ht_mpi_class_learn(&own, class);
    if (class->exit)
        ht_mpi_class_learn(&exit, class->exit);
    return own.fields[HT_MPI_F_REQUESTS] || exit.fields[HT_MPI_F_REQUESTS];
}

static struct ht_mpi_event event_of(struct ht_old_requests *requests,
                                    const struct ht_record *record)
{
    while (requests->classes.count <= record->class->serial)
        HT_PUSH(requests->classes, NULL);

    struct ht_mpi_class **class = &requests->classes.items[record->class->serial];
    if (HT_UNLIKELY(!*class))
        ht_mpi_class_learn(*class = ht_zalloc(sizeof **class), record->class);
    return (struct ht_mpi_event){record, *class};
}

static void forget(struct ht_old_requests *requests, uint64_t handle, bool plan)
{
    uint64_t key[] = {handle, plan};
    struct ht_survivor **call = ht_dict_find(&requests->calls, key, sizeof key);

    if (!call)
        return;
    if (!--(*call)->holds)
        ht_survivor_free(*call);
    ht_dict_remove(&requests->calls, key, sizeof key);
}

static void complete(struct ht_old_requests *requests, struct ht_mpi_event entry,
                     struct ht_mpi_event exit)
{
    if (exit.class->fields[HT_MPI_F_FLAG] && !ht_mpi_number(exit, HT_MPI_F_FLAG))
        return;

    struct ht_mpi_values handles = ht_mpi_values(entry, HT_MPI_F_REQUESTS);
    struct ht_mpi_values indices = ht_mpi_values(exit, HT_MPI_F_INDICES);
    bool all = entry.class->action != HT_MPI_ON_COMPLETE_SOME;

    for (size_t i = 0; i < (all ? handles.count : indices.count); i++)
        forget(requests, ht_mpi_item(handles, all ? i : ht_mpi_item(indices, i)), false);
    if (entry.class->action == HT_MPI_ON_FREE_REQUEST)
        forget(requests, ht_mpi_item(handles, 0), true);
}

void ht_old_requests_follow(struct ht_old_requests *requests, const struct ht_record *entry,
                            const struct ht_record *exit, struct ht_survivor *(*keep)(void *),
                            void *context)
{
    struct ht_mpi_event first = event_of(requests, entry), last = event_of(requests, exit);
    enum ht_mpi_action action = first.class->action;

    if (action == HT_MPI_ON_COMPLETED || action >= HT_MPI_ON_FREE_REQUEST) {
        complete(requests, first, last);
        return;
    }

    struct ht_mpi_values handles =
        ht_mpi_values(action == HT_MPI_ON_START ? first : last, HT_MPI_F_REQUESTS);
    struct ht_survivor *call = handles.count && action != HT_MPI_ON_CANCEL ? keep(context) : NULL;
    if (call)
        call->holds = (unsigned)handles.count;
    for (size_t i = 0; call && i < handles.count; i++) {
        uint64_t key[] = {ht_mpi_item(handles, i), first.class->persistent};

        forget(requests, key[0], key[1]);
        *(struct ht_survivor **)ht_dict_add(&requests->calls, key, sizeof key, sizeof(void *)) =
            call;
    }
}

void ht_old_requests_finish(struct ht_old_requests *requests, ht_survivors *candidates)
{
    HT_EACH (each, requests->calls.values) {
        struct ht_survivor *call = *(struct ht_survivor **)*each;

        if (!call->is_request)
            HT_PUSH(*candidates, call);
        call->is_request = true;
    }
    ht_dict_free(&requests->calls);
    HT_EACH (class, requests->classes)
        free(*class);
    free(requests->classes.items);
}
