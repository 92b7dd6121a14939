/*
 * Device work that has not been seen to finish. Every queue is taken to run in order. NCCL's and
 * RCCL's operations are work too, which ends only when all who take part have reached theirs.
 */
#ifndef HT_ANALYSIS_EXPLAIN_DEVICES_H
#define HT_ANALYSIS_EXPLAIN_DEVICES_H

#include "analysis/explain/hang.h"

/* The work numbered `number`, from 1, on a queue; and so all that came before it there. */
struct ht_spot {
    struct ht_lineup *queue;
    uint64_t number;
};

/* An event, as of one use. */
struct ht_signal {
    size_t references;
    struct ht_spot after;     /* the work that signals it, if there is any */
    bool needs_host;          /* it stays unset until someone sets it, and no one has */
    struct ht_moment created; /* of one that does */
};

struct ht_task {
    struct ht_moment at;
    uint64_t id;
    const char *kernel; /* NULL if it is none, or its name is not known */
    HT_VECTOR(struct ht_signal *) awaits;
    bool is_refused;

    /* Of an operation of NCCL's. Those of a group, which share its number, begin together. */
    struct ht_nccl_channel *channel;
    uint64_t sequence, group, count;
    struct ht_nccl_meeting *meeting; /* once it has been reached */
};

typedef HT_VECTOR(struct ht_lineup *) ht_lineups;

struct ht_lineup {
    HT_VECTOR(struct ht_task) tasks; /* the last is numbered `submitted` */
    uint64_t submitted, finished;
    bool is_listed; /* in `of_process` */

    /* At the end: how far it could run, and who is to run on when it does. */
    uint64_t passed;
    ht_lineups followers;
    size_t mark;
};

struct ht_hang_devices {
    struct ht_dict queues, signals; /* by process and handle */
    struct ht_dict timed;           /* spots, by the call that put work there */
    HT_VECTOR(ht_lineups) of_process;
    HT_VECTOR(struct ht_spot) latest; /* by thread: the work that it last submitted */
    struct ht_hang_nccl *nccl;
    ht_lineups runnable;
};

/* queues.c */
static inline struct ht_task *ht_task_at(struct ht_lineup *queue, uint64_t number)
{
    return &queue->tasks.items[queue->tasks.count - 1 - (queue->submitted - number)];
}

typedef HT_VECTOR(struct ht_signal) ht_goals;

/* Adds what a call waits for. The caller frees the items. */
void ht_goals_of_call(struct ht_hang *hang, const struct ht_traced_thread *thread,
                      const struct ht_open_call *call, ht_goals *goals);

/* The same for an event or a queue; and for all of a process's queues. */
void ht_goals_of_handle(struct ht_hang *hang, const struct ht_traced_process *process,
                        uint64_t handle, ht_goals *goals);
void ht_goals_of_process(struct ht_hang *hang, const struct ht_traced_process *process,
                         ht_goals *goals);

/* nccl.c */
bool ht_class_is_nccl(const struct ht_event_class *class);
void ht_nccl_open(struct ht_hang_devices *devices);

/* `task` is the work that the step has submitted, or NULL. */
void ht_nccl_step(struct ht_hang_devices *devices, const struct ht_step *step,
                  struct ht_task *task);

void ht_nccl_note_late_comm(struct ht_hang_devices *devices, const struct ht_step *step);

/* For work that its call has failed to submit. */
void ht_nccl_withdraw(struct ht_task *task);

/* Call it once, at the end, before any of the rest. */
void ht_nccl_finish(struct ht_hang_devices *devices);

/* Says that a queue has reached an operation. Returns whether that can end. */
bool ht_nccl_reach(struct ht_hang_devices *devices, struct ht_lineup *queue, struct ht_task *task);

/* Makes a party await those who keep an operation from ending. */
void ht_nccl_link_task(struct ht_hang *hang, struct ht_party *party, const struct ht_task *task);

/* The same for a thread that is making a communicator. Returns whether anyone is missing. */
bool ht_nccl_link_joining(struct ht_hang *hang, const struct ht_traced_thread *thread);

void ht_nccl_close(struct ht_hang_devices *devices);

#endif
