/* Putting an event in LTTng's buffers, as the function that LTTng's macros generate would. */
#include "lttng/probe.h"

#include <lttng/ust-ringbuffer-context.h>

/* Exported by liblttng-ust-tracepoint, where LTTng's own macros look them up. */
void lttng_ust_tp_rcu_read_lock(void);
void lttng_ust_tp_rcu_read_unlock(void);

struct ht_firing {
    const struct ht_probe *probe;
    const struct ht_record *record;
    const struct ht_trailer *trailer;
    bool taken;
};

/* Gathers small pieces, since each write to LTTng is costly. With no channel it only measures. */
struct gather {
    const struct lttng_ust_channel_buffer *channel;
    struct lttng_ust_ring_buffer_ctx *slot;
    size_t size, used;
    uint8_t bytes[512];
};

static void flush(struct gather *to)
{
    to->channel->ops->event_write(to->slot, to->bytes, to->used, 1);
    to->used = 0;
}

static inline void put(struct gather *to, const void *data, size_t size)
{
    to->size += size;
    if (to->channel && to->used + size > sizeof to->bytes)
        flush(to);
    if (to->used + size <= sizeof to->bytes) {
        memcpy(to->bytes + to->used, data, size);
        to->used += size;
    } else if (to->channel) {
        to->channel->ops->event_write(to->slot, data, size, 1);
    }
}

static void put_length(struct gather *to, size_t length)
{
    put(to, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
}

static void put_strings(struct gather *to, const char *first, size_t count)
{
    const char *end = first;

    put_length(to, count);
    for (size_t i = 0; i < count; i++, end += strlen(end) + 1)
        put_length(to, strlen(end));
    put_length(to, (size_t)(end - first) - count);
    for (; first < end; first += strlen(first) + 1)
        put(to, first, strlen(first));
}

static void put_sequence(struct gather *to, const struct ht_record *record,
                         const struct ht_leaf *leaf)
{
    size_t count, size = (size_t)leaf->type->size * leaf->count, stride = leaf->field->type->size;
    const uint8_t *items = ht_record_sequence(record, leaf->field, &count);

    if (leaf->type->kind == HT_TYPE_STRING) {
        put_strings(to, (const char *)items, count);
        return;
    }
    put_length(to, count * leaf->count);
    if (size == stride)
        put(to, items, count * size);
    for (size_t i = 0; i < count && size != stride; i++)
        put(to, items + i * stride + leaf->offset, size);
}

static void put_event(struct gather *to, const struct ht_firing *firing)
{
    to->size = to->used = 0;
    HT_EACH (leaf, firing->probe->leaves) {
        if (leaf->field->shape == HT_SHAPE_SEQUENCE)
            put_sequence(to, firing->record, leaf);
        else
            put(to, firing->record->fields + leaf->field->offset + leaf->offset,
                (size_t)leaf->type->size * leaf->count);
    }
    put(to, firing->trailer, firing->probe->trailer_size);
}

static void record_event(struct lttng_ust_event_recorder *recorder, struct ht_firing *firing,
                         struct lttng_ust_probe_ctx *context)
{
    struct lttng_ust_ring_buffer_ctx slot;
    struct gather to;

    to.channel = NULL;
    put_event(&to, firing);
    lttng_ust_ring_buffer_ctx_init(&slot, recorder, to.size, 1, context);
    if (recorder->chan->ops->event_reserve(&slot) < 0)
        return;
    to.channel = recorder->chan;
    to.slot = &slot;
    if (to.used != to.size)
        put_event(&to, firing);
    flush(&to);
    recorder->chan->ops->event_commit(&slot);
    firing->taken = true;
}

/* What filters and captures read: a number takes one word, and an array its length and address. */
static void fill_stack(uint64_t *stack, const struct ht_firing *firing)
{
    HT_EACH (leaf, firing->probe->leaves) {
        const uint8_t *at = firing->record->fields + leaf->field->offset + leaf->offset;
        size_t count = leaf->count;

        if (!ht_leaf_is_filtered(leaf))
            continue;
        if (leaf->field->shape == HT_SHAPE_SEQUENCE)
            at = ht_record_sequence(firing->record, leaf->field, &count);
        if (leaf->field->shape == HT_SHAPE_SEQUENCE || leaf->is_array) {
            *stack++ = count;
            *stack++ = (uintptr_t)at;
        } else if (leaf->type->kind == HT_TYPE_FLOAT && leaf->type->size == sizeof(float)) {
            float single;

            memcpy(&single, at, sizeof single);
            memcpy(stack++, &(double){single}, sizeof(double));
        } else {
            *stack++ = ht_read_integer(at, leaf->type);
        }
    }
    *stack = firing->trailer->run;
}

#define NOW(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)

void ht_probe_callback(void *data, struct ht_firing *firing)
{
    struct lttng_ust_event_common *event = data;
    struct lttng_ust_event_recorder *recorder =
        event->type == LTTNG_UST_EVENT_TYPE_RECORDER ? event->child : NULL;
    struct lttng_ust_probe_ctx context = {sizeof context, __builtin_return_address(0)};
    uint64_t stack[2 * firing->probe->leaves.count + 1];
    bool filtered = NOW(event->eval_filter);

    if (!NOW(event->enabled) || (recorder && !(NOW(recorder->chan->parent->session->active) &&
                                               NOW(recorder->chan->parent->enabled))))
        return;
    if (filtered || !recorder)
        fill_stack(stack, firing);
    if (filtered && event->run_filter(event, (const char *)stack, &context, NULL) !=
                        LTTNG_UST_EVENT_FILTER_ACCEPT)
        return;
    if (recorder) {
        record_event(recorder, firing, &context);
    } else if (event->type == LTTNG_UST_EVENT_TYPE_NOTIFIER) {
        const struct lttng_ust_event_notifier *notifier = event->child;
        struct lttng_ust_notification_ctx notice = {sizeof notice, NOW(notifier->eval_capture)};

        notifier->notification_send(notifier, (const char *)stack, &context, &notice);
    }
}

bool ht_probe_fire(const struct ht_probe *probe, const struct ht_record *record,
                   const struct ht_trailer *trailer)
{
    struct ht_firing firing = {probe, record, trailer, false};

    if (!NOW(probe->tracepoint.state))
        return false;
    lttng_ust_tp_rcu_read_lock();
    for (const struct lttng_ust_tracepoint_probe *session =
             __atomic_load_n(&probe->tracepoint.probes, __ATOMIC_ACQUIRE);
         session && session->func; session++)
        ht_probe_callback(session->data, &firing);
    lttng_ust_tp_rcu_read_unlock();
    return firing.taken;
}
