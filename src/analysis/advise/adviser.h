/* What the rules share while a trace is read. */
#ifndef HT_ANALYSIS_ADVISE_ADVISER_H
#define HT_ANALYSIS_ADVISE_ADVISER_H

#include "analysis/advise/advise.h"
#include "analysis/advise/ledger.h"
#include "analysis/objects.h"

/* No table that a program could fill without end grows past this. */
#define HT_ADVICE_KEPT 65536

/* What the rules make of a function. */
struct ht_traits {
    const struct ht_roles *roles;
    const struct ht_build_step *build; /* NULL unless it has a part in building programs */
    unsigned deeds;
    bool of_device;  /* it belongs to a device's runtime */
    bool of_runtime; /* calls inside it are not the program's own, as those in a range are */
    bool is_async, pins, unpins;
};

/* A large copy between host and device, whose two ends may still hold the same data. */
struct ht_mirror {
    uint64_t host, bytes;
    struct ht_copy_side device; /* its `parameter` is NULL once it has been freed */
    bool to_device;
    struct ht_moment at;
    uint64_t changes, launches, waits; /* the process's counts at the time */
};

struct ht_pinned {
    uint64_t begin, end;
};

/* A thread's part in a parallel region. */
struct ht_seat {
    size_t depth; /* of that call */
    uint64_t region, size, index;
    uint64_t barriers, resumed_ns; /* how many it has come to, and when it left the last */
    struct ht_moment at;           /* of the region, on its first thread */
    bool is_waiting;
};

struct ht_advised_process {
    const struct ht_traced_process *traced;
    struct ht_ledger ledger;
    struct ht_moment submitted; /* the latest call that gave the device work */
    uint64_t launches, waits;
    uint64_t changes;       /* calls that may have written to any of the device's memory */
    uint64_t busy_since_ns; /* with no device times: the first launch that nothing has waited for */
    HT_VECTOR(struct ht_mirror) mirrors;
    HT_VECTOR(const struct ht_kind *) memory_kinds;
    HT_VECTOR(struct ht_pinned) pinned;
    bool hides_memory, copies_large;
    const char *imbalance_lack;
};

struct ht_advised_thread {
    uint64_t device_calls_ns; /* spent in the calls of devices' runtimes */
    uint64_t correlation;     /* of the latest work that its present call has caused */
    struct ht_suspect *releasing;

    /* Of transfers. */
    enum ht_direction small_direction;
    uint64_t small_launches;    /* the process's count at its latest small copy, plus 1 */
    struct ht_suspect *awaited; /* the latest of small copies since its last wait, or NULL */
    bool awaits_large;
    struct ht_suspect *repeat;      /* of its latest copy, if that repeats an earlier one */
    bool is_compared, is_unchanged; /* a comparison that has yet to be put down to a copy */

    /* Of waits. */
    uint64_t launches; /* since its last wait */
    struct ht_moment launch, wait;
    uint64_t wait_end_ns, wait_calls_ns;
    bool wait_is_bare; /* it was for one launch, and nothing has used the result */

    /* Of messages. */
    const struct ht_mpi_rank *receiver;
    uint64_t burst, message_id, message_bytes, message_end_ns;

    HT_VECTOR(struct ht_seat) seats; /* in teams of threads, outermost first */
};

struct ht_adviser {
    struct ht_advice *advice;
    struct ht_objects objects;
    HT_VECTOR(struct ht_traits *) traits; /* by serial */
    HT_VECTOR(struct ht_advised_process *) processes;
    HT_VECTOR(struct ht_advised_thread *) threads;
    struct ht_dict suspects, submissions;
    struct ht_dict sources, builds;
    struct ht_dict teams, barriers, arrivals;
    struct ht_mpi_job *job;
};

/* The entry or the exit of a call that the program made itself. */
struct ht_act {
    struct ht_adviser *adviser;
    const struct ht_step *step;
    const struct ht_traits *traits;
    struct ht_advised_process *process;
    struct ht_advised_thread *thread;
    struct ht_moment at;
    bool is_deferred; /* its work goes into a list or a graph, to be run later */
};

/* Whether it is a call of MPI or the like, in which data may reach host or device unseen. */
static inline bool ht_act_communicates(const struct ht_act *act)
{
    return act->traits->of_runtime && !act->traits->of_device &&
           act->at.class->call_class != HT_CLASS_OTHER;
}

/* adviser.c */
const struct ht_traits *ht_traits_of(struct ht_adviser *adviser,
                                     const struct ht_event_class *entry);
struct ht_advised_process *ht_advised_process(struct ht_adviser *adviser,
                                              const struct ht_traced_process *process);
struct ht_advised_thread *ht_advised_thread(struct ht_adviser *adviser,
                                            const struct ht_traced_thread *thread);
struct ht_suspect *ht_suspect_at(struct ht_adviser *adviser, enum ht_waste waste,
                                 struct ht_moment at);
void ht_adviser_enter(struct ht_adviser *adviser, struct ht_advised_process *process,
                      struct ht_stretch stretch);
void ht_claim(struct ht_adviser *adviser, struct ht_suspect *suspect, uint64_t begin_ns,
              uint64_t end_ns);
void ht_claim_call(const struct ht_act *act, struct ht_suspect *suspect);
void ht_adviser_free(struct ht_adviser *adviser);

/* work.c: what the device did, and which call asked for it. */
void ht_work_submitted(struct ht_adviser *adviser, const struct ht_step *step, struct ht_moment at,
                       bool is_deferred);
void ht_work_reported(struct ht_adviser *adviser, const struct ht_step *step);
void ht_work_returned(const struct ht_act *act);
void ht_claim_work(const struct ht_act *act, struct ht_suspect *suspect);
void ht_work_weigh(struct ht_adviser *adviser, struct ht_advised_process *process);

/* The rules. Each `returned` sees the exits of calls that succeeded. */
const struct ht_build_step *ht_build_step_of(const struct ht_roles *roles);
void ht_builds_returned(const struct ht_act *act);
void ht_builds_ended(struct ht_adviser *adviser, const struct ht_object *object);
void ht_lifetimes_entered(const struct ht_act *act);
void ht_lifetimes_returned(const struct ht_act *act);
void ht_transfers_returned(const struct ht_act *act);
void ht_waits_returned(const struct ht_act *act);
void ht_ranks_start(struct ht_adviser *adviser);
void ht_ranks_step(struct ht_adviser *adviser, const struct ht_step *step);
void ht_ranks_finish(struct ht_adviser *adviser);
void ht_threads_step(struct ht_adviser *adviser, const struct ht_step *step);
void ht_threads_forget(struct ht_adviser *adviser);

/* places.c: where memory lies. These see the calls that runtimes make, too. */
void ht_places_step(struct ht_adviser *adviser, const struct ht_step *step,
                    const struct ht_traits *traits);
void ht_places_ended(struct ht_adviser *adviser, const struct ht_object *object);
enum ht_memory ht_place_of(const struct ht_act *act, const struct ht_copy_side *side);

/* mirrors.c: the suspect, if a copy between host and device repeats an earlier one. */
struct ht_suspect *ht_mirrors_copied(const struct ht_act *act, const struct ht_copy *copy);
void ht_mirrors_compared(struct ht_adviser *adviser, const struct ht_step *step);
bool ht_mirrors_proven(const struct ht_suspect *suspect);
void ht_mirrors_ended(struct ht_adviser *adviser, const struct ht_object *object);

/* verdict.c: makes findings of the suspects. */
void ht_adviser_judge(struct ht_adviser *adviser, bool all);

#endif
