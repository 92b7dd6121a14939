/* Pausing a thread drops its cache of call sites, which then fills as if tracing had stopped. */
#include "capture/thread_switch.h"

#include "capture/own_switch.h"
#include "capture/process.h"
#include "capture/thread.h"

static _Atomic int32_t paused[256];
static _Atomic uint32_t paused_count;

static _Atomic int32_t *slot_of(int32_t tid)
{
    for (size_t i = 0; i < HT_COUNT(paused); i++) {
        if (paused[i] == tid)
            return &paused[i];
    }
    return NULL;
}

static void announce(int32_t tid, bool on)
{
    for (struct ht_writer *writer = ht_writers(); writer; writer = writer->next) {
        if (writer->owned && writer->tid == tid)
            ht_writer_forget_sites(writer);
    }
    ht_own_switch_log_thread(tid, on);
}

void ht_thread_pause(int32_t tid)
{
    if (!ht_process.session.page || tid <= 0 || slot_of(tid))
        return;
    for (_Atomic int32_t *slot; (slot = slot_of(0));) {
        if (atomic_compare_exchange_strong(slot, &(int32_t){0}, tid)) {
            paused_count++;
            ht_process.session.page->was_stopped = 1;
            announce(tid, false);
            return;
        }
    }
}

void ht_thread_resume(int32_t tid)
{
    for (size_t i = 0; paused_count && i < HT_COUNT(paused); i++) {
        int32_t each = paused[i];

        if (each && (!tid || each == tid) && atomic_compare_exchange_strong(&paused[i], &each, 0)) {
            paused_count--;
            announce(each, true);
        }
    }
}

bool ht_thread_is_paused(void)
{
    return paused_count && slot_of((int32_t)HT_SYS(gettid, 0));
}
