/* Sending records, and retiring correlation ids. No buffer is touched under the lock. */
#include "buffer/causes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ht_dict shared;

void ht_cause_send(struct ht_cause *cause, hetrace_record_t *record, const char *text,
                   size_t length)
{
    uint32_t contexts = cause->contexts & ht_contexts_wanting(record->kind, record->operation);

    record->category = HETRACE_CATEGORY_TRACING;
    record->thread_id = cause->tid;
    cause->carried |= contexts;
    HT_EACH_CONTEXT (index, contexts) {
        record->correlation = (hetrace_correlation_t){cause->id, cause->externals[index]};
        ht_buffer_put(ht_context_buffer(index, record->kind),
                      &(struct ht_parcel){record, text, length});
    }
}

void ht_cause_retire(struct ht_cause *cause)
{
    hetrace_record_t record = {sizeof record, .kind = HETRACE_KIND_CORRELATION_ID_RETIREMENT};

    cause->contexts = cause->carried;
    ht_cause_send(cause, &record, NULL, 0);
}

void ht_causes_share(const struct ht_cause *cause)
{
    pthread_mutex_lock(&lock);

    struct ht_cause *kept = ht_dict_add(&shared, &cause->id, sizeof cause->id, sizeof *kept);
    *kept = *cause;
    kept->holders = 1;
    pthread_mutex_unlock(&lock);
}

/* The caller unlocks. */
static struct ht_cause *lock_and_find(uint64_t id)
{
    pthread_mutex_lock(&lock);
    return ht_dict_find(&shared, &id, sizeof id);
}

void ht_causes_hold(uint64_t id)
{
    struct ht_cause *cause = lock_and_find(id);

    if (cause)
        cause->holders++;
    pthread_mutex_unlock(&lock);
}

void ht_causes_let_go(uint64_t id)
{
    struct ht_cause *cause = lock_and_find(id), last;
    bool over = cause && --cause->holders == 0;

    if (over) {
        last = *cause;
        ht_dict_remove(&shared, &id, sizeof id);
    }
    pthread_mutex_unlock(&lock);
    if (over)
        ht_cause_retire(&last);
}

bool ht_causes_find(uint64_t id, struct ht_cause *cause)
{
    const struct ht_cause *found = lock_and_find(id);

    if (found)
        *cause = *found;
    pthread_mutex_unlock(&lock);
    return found;
}

void ht_causes_update(const struct ht_cause *copy)
{
    struct ht_cause *cause = lock_and_find(copy->id);

    if (cause)
        cause->carried |= copy->carried;
    pthread_mutex_unlock(&lock);
}

void ht_causes_retire_all(void)
{
    pthread_mutex_lock(&lock);

    struct ht_dict rest = shared;
    shared = (struct ht_dict){0};
    pthread_mutex_unlock(&lock);
    HT_EACH (cause, rest.values)
        ht_cause_retire(*cause);
    ht_dict_free(&rest);
}

void ht_causes_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void ht_causes_after_fork(bool in_child)
{
    if (in_child)
        ht_dict_free(&shared);
    pthread_mutex_unlock(&lock);
}
