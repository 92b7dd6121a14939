/* The run as a whole, from the lifetimes of the launchers' programs. */
#include "reader/run.h"

#include "reader/lifetimes.h"

struct ht_run ht_run_read(const struct ht_trace *trace)
{
    struct ht_run run = {0};
    uint64_t failed_ns = UINT64_MAX;
    bool all_ended = true;

    /* The longest host counts, since the hosts' clocks may not have been aligned. */
    HT_EACH (host, trace->hosts) {
        struct ht_lifetimes lifetimes = {0};
        uint64_t start_ns = UINT64_MAX, end_ns = 0;

        ht_lifetimes_read(&lifetimes, *host);
        HT_EACH (each, lifetimes.all) {
            const struct ht_lifetime *program = *each;

            if (!program->is_launched)
                continue;
            start_ns = HT_MIN(start_ns, program->start_ns);
            end_ns = HT_MAX(end_ns, program->reaped_ns);
            all_ended &= program->is_reaped;
            if ((program->status || program->signal) && program->reaped_ns < failed_ns) {
                failed_ns = program->reaped_ns;
                run.status = program->status;
                run.signal = program->signal;
            }
        }
        run.elapsed_ns = HT_MAX(run.elapsed_ns, end_ns - HT_MIN(start_ns, end_ns));
        ht_lifetimes_free(&lifetimes);
    }
    if (!all_ended)
        run.elapsed_ns = 0;
    run.has_exit = run.elapsed_ns || run.status || run.signal;
    return run;
}
