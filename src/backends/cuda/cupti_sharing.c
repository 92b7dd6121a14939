/*
 * Following the program's own use of CUPTI, to know when it is done. Kineto subscribes once or not
 * at all, enables and disables its kinds for each profile, and fetches its buffers some time later.
 * Proton subscribes for each profile, and ends by unsubscribing and finalising.
 */
#include "backends/cuda/cupti_sharing.h"

#include "backends/cuda/cupti_parts.h"

typedef void on_callback(void *data, uint32_t domain, uint32_t which, const void *details);
typedef void on_buffer_wanted(uint8_t **records, size_t *size, size_t *most_records);
typedef void on_buffer_done(uintptr_t context, uint32_t stream, uint8_t *records, size_t size,
                            size_t used);

static struct {
    const void *_Atomic function;
    _Atomic int calls; /* that it is inside now */
    _Atomic uint64_t active_ns;

    _Atomic int subscribers;
    _Atomic uintptr_t subscriber; /* one whose callback is ours, in front of `callback` */
    on_callback *_Atomic callback;
    _Atomic bool wants_our_domains, counts;

    _Atomic uint64_t kinds[4];
    _Atomic uintptr_t clock;
    on_buffer_wanted *_Atomic request;
    on_buffer_done *_Atomic complete;
    _Atomic int buffers;         /* of its own, that CUPTI holds */
    _Atomic bool was_given_ours; /* CUPTI was, since the program last set its callbacks */
} program;

struct ht_cupti_program ht_cupti_program(void)
{
    bool is_using = program.calls > 0 || program.buffers > 0 || program.wants_our_domains ||
                    program.counts || program.subscribers > (program.subscriber != 0);

    for (size_t i = 0; i < HT_COUNT(program.kinds); i++)
        is_using |= program.kinds[i] != 0;
    return (struct ht_cupti_program){program.function, program.subscriber,
                                     (uint64_t(*)(void))program.clock, is_using, program.active_ns};
}

void ht_cupti_program_enters(const void *function)
{
    program.calls++;
    program.function = function;
    ht_cupti_lend(function);
}

void ht_cupti_program_returns(void)
{
    program.active_ns = ht_monotonic_ns();
    program.calls--;
}

static bool is_our_domain(uint32_t domain)
{
    return domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API ||
           domain == CUPTI_CB_DOMAIN_STATE;
}

static void on_shared_callback(void *data, uint32_t domain, uint32_t which, const void *details)
{
    if (is_our_domain(domain) && !program.wants_our_domains)
        ht_cupti_on_callback(NULL, domain, which, details);
    else
        program.callback(data, domain, which, details);
}

void ht_cupti_program_subscribes(uintptr_t *callback)
{
    if (*callback && !program.subscribers && ht_cupti_is_wanted()) {
        program.callback = (on_callback *)*callback;
        *callback = (uintptr_t)on_shared_callback;
    }
}

void ht_cupti_program_subscribed(uintptr_t subscriber, uintptr_t callback)
{
    program.subscribers++;
    if (callback == (uintptr_t)on_shared_callback)
        program.subscriber = subscriber;
}

static void forget_subscriber(void)
{
    program.subscribers = 0;
    program.subscriber = 0;
    program.wants_our_domains = false;
}

void ht_cupti_program_unsubscribed(void)
{
    if (--program.subscribers <= 0)
        forget_subscriber();
}

void ht_cupti_program_finalized(void)
{
    forget_subscriber();
    for (size_t i = 0; i < HT_COUNT(program.kinds); i++)
        program.kinds[i] = 0;
    program.counts = false;
    program.clock = 0;
    program.buffers = 0;
    program.was_given_ours = false;
}

void ht_cupti_program_wants_callbacks(uint32_t domain)
{
    if (is_our_domain(domain) && program.subscribers)
        program.wants_our_domains = true;
}

void ht_cupti_program_counts(void)
{
    program.counts = true;
}

void ht_cupti_program_sets_clock(uintptr_t clock)
{
    if (clock)
        program.clock = clock;
}

void ht_cupti_program_sets_kind(uint32_t kind, bool enabled)
{
    _Atomic uint64_t *word = &program.kinds[kind / 64 % HT_COUNT(program.kinds)];

    if (enabled)
        *word |= UINT64_C(1) << kind % 64;
    else
        *word &= ~(UINT64_C(1) << kind % 64);
}

void ht_cupti_program_sets_buffers(uintptr_t *request, uintptr_t *complete)
{
    bool holds_ours = ht_cupti_holds_buffers();

    if (!*request || !*complete || (!ht_cupti_is_wanted() && !holds_ours))
        return;
    program.request = (on_buffer_wanted *)*request;
    program.complete = (on_buffer_done *)*complete;
    *request = (uintptr_t)ht_cupti_on_buffer_wanted;
    *complete = (uintptr_t)ht_cupti_on_buffer_done;

    /*
     * The program's records must not go into a buffer of ours. CUPTI may have asked for one since
     * our last flush: for another thread's launch, or because Proton enables its kind first.
     */
    if (atomic_exchange(&program.was_given_ours, false) && holds_ours && ht_cupti_is_wanted())
        ht_cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void ht_cupti_on_buffer_wanted(uint8_t **records, size_t *size, size_t *most_records)
{
    if (!program.request || ht_cupti_is_recording()) {
        program.was_given_ours = true;
        ht_cupti_give_buffer(records, size, most_records);
    } else {
        program.request(records, size, most_records);
        program.buffers += *records != NULL;
    }
}

void ht_cupti_on_buffer_done(uintptr_t context, uint32_t stream, uint8_t *records, size_t size,
                             size_t used)
{
    if (ht_cupti_buffer_returned(records, used) || !program.complete)
        return;
    program.complete(context, stream, records, size, used);
    program.active_ns = ht_monotonic_ns();
    if (records && program.buffers > 0)
        program.buffers--;
}
