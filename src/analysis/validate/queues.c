/* Following waits through queues and events. */
#include "analysis/validate/queues.h"

struct key {
    uint64_t process, handle;
};

struct ht_queue *ht_queue_of(struct ht_queues *queues, const struct ht_traced_process *process,
                             uint64_t handle)
{
    struct key key = {process->index, handle};
    struct ht_queue *queue = ht_dict_add(&queues->by_handle, &key, sizeof key, sizeof *queue);

    queue->process = process;
    while (queues->busy.count <= process->index)
        HT_PUSH(queues->busy, (__typeof__(*queues->busy.items)){0});
    return queue;
}

struct ht_work *ht_work_at(struct ht_point point)
{
    const struct ht_queue *queue = point.queue;

    return queue && point.number > queue->waited
               ? &queue->works.items[queue->works.count - 1 - (queue->submitted - point.number)]
               : NULL;
}

static void settle(struct ht_queues *queues, struct ht_point point)
{
    struct ht_queue *queue = point.queue;

    for (; queue->waited < point.number; queue->waited++) {
        struct ht_work *work = ht_work_at((struct ht_point){queue, queue->waited + 1});

        HT_EACH (earlier, work->after)
            HT_PUSH(queues->due, *earlier);
        free(work->after.items);
        if (work->is_timed)
            ht_dict_remove(&queues->timed, &work->id, sizeof work->id);
    }

    size_t left = queue->submitted - queue->waited, spent = queue->works.count - left;
    if (spent > left) {
        memmove(queue->works.items, queue->works.items + spent, left * sizeof *queue->works.items);
        queue->works.count = left;
    }
}

void ht_queues_wait(struct ht_queues *queues, struct ht_point point)
{
    settle(queues, point);
    while (queues->due.count)
        settle(queues, queues->due.items[--queues->due.count]);
}

struct ht_work *ht_queues_submit(struct ht_queues *queues, struct ht_queue *queue,
                                 struct ht_work work)
{
    if (queue->submitted - queue->waited == HT_WORK_KEPT)
        ht_queues_wait(queues, (struct ht_point){queue, queue->waited + 1});
    if (!queue->is_listed)
        HT_PUSH(queues->busy.items[queue->process->index], queue);
    queue->is_listed = true;
    queue->submitted++;
    HT_PUSH(queue->works, work);
    if (work.is_timed)
        *(struct ht_point *)ht_dict_add(&queues->timed, &work.id, sizeof work.id,
                                        sizeof(struct ht_point)) = ht_queue_end(queue);
    return ht_work_at(ht_queue_end(queue));
}

static struct ht_point *point_of(struct ht_queues *queues, const struct ht_traced_process *process,
                                 uint64_t event)
{
    struct key key = {process->index, event};

    return ht_dict_find(&queues->events, &key, sizeof key);
}

void ht_queues_await(struct ht_queues *queues, struct ht_queue *queue, uint64_t event)
{
    const struct ht_point *point = point_of(queues, queue->process, event);
    struct ht_work *work = ht_work_at(ht_queue_end(queue));

    if (work && point && point->queue != queue && ht_work_at(*point)) {
        HT_PUSH(work->after, *point);
        point->queue->is_awaited = true;
    }
}

void ht_queues_signal(struct ht_queues *queues, struct ht_queue *queue, uint64_t event)
{
    struct key key = {queue->process->index, event};

    if (!event)
        return;

    struct ht_point *point = ht_dict_add(&queues->events, &key, sizeof key, sizeof *point);
    if (point->queue)
        point->queue->events--;
    *point = ht_queue_end(queue);
    queue->events++;
    queue->last_signal = queue->submitted;
}

void ht_queues_drop_event(struct ht_queues *queues, const struct ht_traced_process *process,
                          uint64_t event)
{
    struct key key = {process->index, event};
    const struct ht_point *point = point_of(queues, process, event);

    if (point) {
        point->queue->events--;
        ht_dict_remove(&queues->events, &key, sizeof key);
    }
}

void ht_queues_retire(struct ht_queues *queues, uint64_t id)
{
    const struct ht_point *point = ht_dict_find(&queues->timed, &id, sizeof id);
    struct ht_work *work = point ? ht_work_at(*point) : NULL;

    if (work) {
        work->is_over = true;
        work->had_event = point->queue->events && point->queue->last_signal >= point->number;
    }
}

void ht_queues_wait_for_event(struct ht_queues *queues, const struct ht_traced_process *process,
                              uint64_t event)
{
    const struct ht_point *point = point_of(queues, process, event);

    if (point)
        ht_queues_wait(queues, *point);
}

void ht_queues_wait_for_all(struct ht_queues *queues, const struct ht_traced_process *process)
{
    if (process->index >= queues->busy.count)
        return;
    HT_EACH (queue, queues->busy.items[process->index]) {
        ht_queues_wait(queues, ht_queue_end(*queue));
        (*queue)->is_listed = false;
    }
    queues->busy.items[process->index].count = 0;
}

void ht_queues_free(struct ht_queues *queues)
{
    HT_EACH (each, queues->by_handle.values)
        ht_queues_wait(queues, ht_queue_end(*each));
    HT_EACH (each, queues->by_handle.values)
        free(((struct ht_queue *)*each)->works.items);
    HT_EACH (list, queues->busy)
        free(list->items);
    free(queues->busy.items);
    free(queues->due.items);
    ht_dict_free(&queues->by_handle);
    ht_dict_free(&queues->events);
    ht_dict_free(&queues->timed);
}
