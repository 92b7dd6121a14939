/* Giving writers to threads, and taking them back. */
#include "capture/thread.h"

#include "capture/process.h"
#include "capture/spare_stack.h"
#include "capture/stream.h"
#include "capture/tap.h"
#include "capture/thread_switch.h"

#include <pthread.h>
#include <sys/mman.h>

/* Signal handlers that interrupt each other this deep lose their events, and the loss is counted.
 */
#define MAX_NESTING 8

static struct ht_writer none;
static struct ht_writer *_Atomic writers;
static pthread_key_t thread_end;

__thread struct ht_writer *ht_self = &none;

struct ht_writer *ht_writers(void)
{
    return writers;
}

static struct ht_writer *acquire(void)
{
    struct ht_writer *writer = writers;

    while (writer && (writer->owned || atomic_exchange(&writer->owned, true)))
        writer = writer->next;
    if (!writer) {
        writer = ht_map_memory(sizeof *writer);
        if (!writer)
            return NULL;
        HT_SYS(madvise, writer, sizeof *writer, MADV_WIPEONFORK);
        writer->owned = true;
        writer->next = writers;
        while (!atomic_compare_exchange_weak(&writers, &writer->next, writer)) {
        }
    }
    writer->tid = (int32_t)HT_SYS(gettid, 0);
    writer->stack_low = ht_own_stack().low + ht_own_stack().size;
    writer->tapped = ht_taps_any();
    if (ht_thread_is_paused())
        ht_writer_forget_sites(writer);
    writer->idle = true;
    return writer;
}

static void attach(void *pointer)
{
    struct ht_writer **link = pointer;

    ht_process_notice_fork();

    /* A handler may have come by before the signals were blocked. */
    struct ht_writer *writer = *link && (*link)->owned ? *link : acquire();
    if (writer) {
        *link = writer;
        pthread_setspecific(thread_end, writer);
    }
}

struct ht_writer *ht_writer_find(void)
{
    struct ht_writer **link = &ht_self;

    for (int depth = 0; *link && (*link)->owned; link = &(*link)->nested) {
        if ((*link)->idle)
            return *link;
        if (++depth == MAX_NESTING)
            return NULL;
    }
    ht_on_spare_stack(attach, link);
    return *link && (*link)->owned ? *link : NULL;
}

/* A later destructor that calls an API takes a writer again, and so has this run once more. */
static void release(void *unused)
{
    uint64_t mask = ht_signals_block();

    (void)unused;
    if (ht_self->owned)
        ht_thread_resume(ht_self->tid);
    for (struct ht_writer *writer = ht_self, *nested; writer && writer->owned; writer = nested) {
        nested = writer->nested;
        ht_stream_seal(writer);
        if (writer->muted)
            ht_writer_forget_sites(writer);
        writer->muted = false;
        writer->nested = NULL;
        while (writer->frames[writer->last_frame])
            writer->frames[writer->last_frame--] = NULL;
        writer->stack_size = writer->stack_low = writer->span_depth = 0;
        writer->range_count = writer->ranges_counted = 0;
        writer->owned = false;
    }
    ht_self = &none;
    ht_signals_restore(mask);
}

void ht_writer_forget_sites(struct ht_writer *writer)
{
    for (size_t i = 0; i < HT_SITES; i++) {
        if (writer->sites[i].route)
            writer->sites[i].route = NULL;
    }
    for (size_t i = 0; i < HT_COUNT(writer->modules); i++)
        writer->modules[i] = 0;
}

void ht_threads_start(void)
{
    pthread_key_create(&thread_end, release);
}

void ht_thread_forget(void)
{
    /* An older kernel has not wiped it, and a call may still be open on this thread's stack. */
    ht_self = &none;
}

void ht_threads_forked(void)
{
    writers = NULL;
}

bool ht_threads_finish(void)
{
    uint64_t mask = ht_signals_block();
    bool lost = false;

    release(NULL);
    for (struct ht_writer *writer = writers; writer; writer = writer->next) {
        if (atomic_exchange(&writer->owned, true))
            ht_stream_copy_out(writer);
        else
            ht_stream_finish(writer);
        lost |= writer->discarded > 0;
    }
    ht_signals_restore(mask);
    return lost;
}
