/* Double buffering: threads fill one batch while the callback reads the other. */
#include "buffer/queue.h"

#include "session/sys.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#define IDLE_NS 100000000

_Static_assert(offsetof(hetrace_api_record_t, name) == sizeof(hetrace_record_t) &&
                   offsetof(hetrace_device_record_t, name) == sizeof(hetrace_record_t) &&
                   offsetof(hetrace_runtime_record_t, path) == sizeof(hetrace_record_t),
               "a record's text comes first");

static __thread bool is_courier;

bool ht_courier_is_current(void)
{
    return is_courier;
}

void ht_courier_open(struct ht_courier *courier, void (*mute)(bool muted))
{
    pthread_mutex_init(&courier->lock, NULL);
    pthread_cond_init(&courier->work, NULL);
    pthread_cond_init(&courier->progress, NULL);
    courier->mute = mute;
}

static void take(struct ht_buffer *buffer)
{
    struct ht_batch empty = buffer->taken;

    buffer->taken = buffer->filling;
    buffer->filling = empty;
    buffer->due = false;
    buffer->rounds_begun++;
}

typedef HT_VECTOR(const hetrace_record_t *) record_list;

/* Lets go of the lock meanwhile. */
static void deliver(struct ht_buffer *buffer, record_list *records)
{
    struct ht_batch *batch = &buffer->taken;
    uint64_t dropped = buffer->dropped;

    pthread_cond_broadcast(&buffer->courier->progress);
    pthread_mutex_unlock(&buffer->courier->lock);
    records->count = 0;
    for (size_t at = 0; at < batch->used; at += *(const uint64_t *)(batch->bytes + at))
        HT_PUSH(*records, (const void *)(batch->bytes + at + sizeof(uint64_t)));
    if (records->count || dropped != buffer->reported)
        buffer->callback(buffer->handle, records->items, records->count, dropped, buffer->data);
    pthread_mutex_lock(&buffer->courier->lock);
    batch->used = 0;
    buffer->reported = dropped;
    buffer->rounds_ended++;
    pthread_cond_broadcast(&buffer->courier->progress);
}

/* All are taken at one moment, so no retirement is ahead of a record in another buffer. */
static bool deliver_due(struct ht_courier *courier, record_list *records)
{
    bool any = false, all = false;

    HT_EACH (buffer, courier->buffers) {
        any |= (*buffer)->due;
        all |= (*buffer)->due && (*buffer)->has_retirements;
    }
    HT_EACH (buffer, courier->buffers) {
        if (all || (*buffer)->due)
            take(*buffer);
    }
    for (int late = 0; late < 2; late++) {
        HT_EACH (buffer, courier->buffers) {
            if ((*buffer)->has_retirements == late &&
                (*buffer)->rounds_begun != (*buffer)->rounds_ended)
                deliver(*buffer, records);
        }
    }
    return any;
}

/* Returns false if the thread is to end, unless work has just come. */
static bool wait_for_work(struct ht_courier *courier)
{
    struct timespec until;

    if (!courier->transient) {
        pthread_cond_wait(&courier->work, &courier->lock);
        return true;
    }
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + IDLE_NS) / (long)HT_SECOND;
    until.tv_nsec = (until.tv_nsec + IDLE_NS) % (long)HT_SECOND;
    return pthread_cond_timedwait(&courier->work, &courier->lock, &until) != ETIMEDOUT ||
           !courier->transient;
}

static void *run(void *pointer)
{
    struct ht_courier *courier = pointer;
    record_list records = {0};

    is_courier = true;
    courier->mute(true);
    pthread_setname_np(pthread_self(), "hetrace-tool");
    pthread_mutex_lock(&courier->lock);
    while (deliver_due(courier, &records) || wait_for_work(courier) ||
           deliver_due(courier, &records)) {
    }
    courier->running = false;
    pthread_mutex_unlock(&courier->lock);
    free(records.items);

    /* If this is the last thread, it goes on to run `exit`, and so to flush. */
    is_courier = false;
    return NULL;
}

void ht_courier_set_transient(struct ht_courier *courier, bool transient)
{
    pthread_mutex_lock(&courier->lock);
    courier->transient = transient;
    pthread_cond_signal(&courier->work);
    pthread_mutex_unlock(&courier->lock);
}

/* The thread starts when first needed, in a forked child too. Returns whether there is one. */
static bool summon(struct ht_buffer *buffer)
{
    struct ht_courier *courier = buffer->courier;
    pthread_t thread;

    if (!courier->running) {
        uint64_t mask = ht_signals_block();

        courier->running = pthread_create(&thread, NULL, run, courier) == 0;
        ht_signals_restore(mask);
        if (courier->running)
            pthread_detach(thread);
    }
    if (!buffer->due)
        pthread_cond_signal(&courier->work);
    buffer->due = true;
    return courier->running;
}

static void wait_for_progress(struct ht_courier *courier)
{
    int cancelling;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_cond_wait(&courier->progress, &courier->lock);
    pthread_setcancelstate(cancelling, NULL);
}

/* A lossless buffer takes a record that is bigger than itself, alone. */
static bool make_room(struct ht_buffer *buffer, size_t size)
{
    struct ht_batch *batch = &buffer->filling;

    while (batch->used + size > buffer->size && (batch->used || !buffer->lossless)) {
        if (!summon(buffer) || !buffer->lossless)
            return false;
        wait_for_progress(buffer->courier);

        /* The tool may have been finalised meanwhile, and must get no callback after that. */
        if (buffer->courier->closed)
            return false;
    }
    if (size > batch->capacity) {
        free(batch->bytes);
        batch->bytes = malloc(HT_MAX(size, buffer->size));
        batch->capacity = batch->bytes ? HT_MAX(size, buffer->size) : 0;
    }
    return batch->bytes;
}

static size_t arguments_size(const hetrace_record_t *record)
{
    bool is_call = record->kind <= HETRACE_KIND_OMPT ||
                   record->kind == HETRACE_KIND_MARKER_CONTROL_API ||
                   record->kind == HETRACE_KIND_MARKER_NAME_API;

    return is_call
               ? ((const hetrace_api_record_t *)record)->argument_count * sizeof(hetrace_argument_t)
               : 0;
}

static void copy_parcel(uint8_t *at, const struct ht_parcel *parcel)
{
    hetrace_api_record_t *copy = (void *)at;
    size_t arguments = arguments_size(parcel->record);
    uint8_t *behind = mempcpy(at, parcel->record, parcel->record->size);

    if (arguments)
        copy->arguments = memcpy(behind, copy->arguments, arguments);
    if (parcel->text) {
        char *text = (char *)behind + arguments;

        *(char *)mempcpy(text, parcel->text, parcel->length) = '\0';
        memcpy(at + sizeof(hetrace_record_t), &text, sizeof text);
    }
}

void ht_buffer_put(struct ht_buffer *buffer, const struct ht_parcel *parcel)
{
    struct ht_courier *courier = buffer->courier;
    struct ht_batch *batch = &buffer->filling;
    size_t size = sizeof(uint64_t) + parcel->record->size + arguments_size(parcel->record) +
                  (parcel->text ? (parcel->length + 8) & ~(size_t)7 : 0);

    pthread_mutex_lock(&courier->lock);
    if (!courier->closed && make_room(buffer, size)) {
        *(uint64_t *)(batch->bytes + batch->used) = size;
        copy_parcel(batch->bytes + batch->used + sizeof(uint64_t), parcel);
        batch->used += size;
        if (batch->used >= buffer->watermark)
            summon(buffer);
    } else if (!courier->closed) {
        buffer->dropped++;
    }
    pthread_mutex_unlock(&courier->lock);
}

hetrace_status_t ht_buffer_flush(struct ht_buffer *buffer)
{
    struct ht_courier *courier = buffer->courier;

    if (is_courier)
        return HETRACE_ERROR_BUFFER_BUSY;
    pthread_mutex_lock(&courier->lock);

    bool unsaid = buffer->filling.used || buffer->dropped != buffer->reported;
    uint64_t round = buffer->rounds_begun + unsaid;
    bool possible = !unsaid || summon(buffer);
    while (possible && buffer->rounds_ended < round)
        wait_for_progress(courier);
    pthread_mutex_unlock(&courier->lock);
    return possible ? HETRACE_SUCCESS : HETRACE_ERROR_OUT_OF_MEMORY;
}

void ht_courier_close(struct ht_courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    courier->closed = true;
    pthread_mutex_unlock(&courier->lock);
    HT_EACH (buffer, courier->buffers)
        ht_buffer_flush(*buffer);
}

void ht_courier_forked(struct ht_courier *courier)
{
    ht_courier_open(courier, courier->mute);
    courier->running = courier->transient = false;
    HT_EACH (each, courier->buffers) {
        struct ht_buffer *buffer = *each;

        buffer->filling.used = buffer->taken.used = 0;
        buffer->rounds_begun = buffer->rounds_ended = buffer->reported = 0;
        buffer->dropped = 0;
        buffer->due = false;
    }
}
