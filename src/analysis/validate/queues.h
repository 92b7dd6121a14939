/*
 * Work that has been submitted, until the program is known to have waited for it. Every queue is
 * taken to run in order, and every doubt is settled in the program's favour. For one thread.
 */
#ifndef HT_ANALYSIS_VALIDATE_QUEUES_H
#define HT_ANALYSIS_VALIDATE_QUEUES_H

#include "analysis/objects.h"

/* Past this many on one queue, the oldest counts as waited for. */
#define HT_WORK_KEPT 65536

/* The work numbered `number`, from 1, on a queue; and so all that came before it there. */
struct ht_point {
    struct ht_queue *queue;
    uint64_t number;
};

struct ht_work {
    struct ht_moment at;
    uint64_t id;                      /* of its call */
    struct ht_moment read;            /* of a copy to the host that is part of it, or zero */
    HT_VECTOR(struct ht_point) after; /* on other queues */
    bool is_timed;                    /* the device will say when it ended */
    bool is_over;                     /* the tracer has seen it end, or it was refused */
    bool had_event;                   /* when it was over, the program had an event to poll */
};

/* Lasts as the queues do. A handle that is reused leads to the same one. */
struct ht_queue {
    const struct ht_traced_process *process;
    uint64_t submitted, waited, last_signal;
    HT_VECTOR(struct ht_work) works; /* the last is numbered `submitted` */
    size_t events;                   /* how many live ones stand for its work */
    bool is_awaited;                 /* by another queue's work */
    bool is_synchronous, is_listed;
};

/* Zero is empty. */
struct ht_queues {
    struct ht_dict by_handle, events, timed;
    HT_VECTOR(HT_VECTOR(struct ht_queue *)) busy; /* by process */
    HT_VECTOR(struct ht_point) due;
};

struct ht_queue *ht_queue_of(struct ht_queues *queues, const struct ht_traced_process *process,
                             uint64_t handle);

static inline struct ht_point ht_queue_end(struct ht_queue *queue)
{
    return (struct ht_point){queue, queue->submitted};
}

/* NULL if it has been waited for. It lasts until the queues next change. */
struct ht_work *ht_work_at(struct ht_point point);

struct ht_work *ht_queues_submit(struct ht_queues *queues, struct ht_queue *queue,
                                 struct ht_work work);

/* Makes the queue's last work follow an event, or the event stand for that work. */
void ht_queues_await(struct ht_queues *queues, struct ht_queue *queue, uint64_t event);
void ht_queues_signal(struct ht_queues *queues, struct ht_queue *queue, uint64_t event);

void ht_queues_drop_event(struct ht_queues *queues, const struct ht_traced_process *process,
                          uint64_t event);

/* The tracer has seen the end of all that a call caused. */
void ht_queues_retire(struct ht_queues *queues, uint64_t id);

/* The program has waited for these, and so for all that they waited for. */
void ht_queues_wait(struct ht_queues *queues, struct ht_point point);
void ht_queues_wait_for_event(struct ht_queues *queues, const struct ht_traced_process *process,
                              uint64_t event);
void ht_queues_wait_for_all(struct ht_queues *queues, const struct ht_traced_process *process);

void ht_queues_free(struct ht_queues *queues);

#endif
