/* Following work onto its queues, and off them when it is seen to have finished. */
#include "analysis/explain/devices.h"

/* Past this many on one queue, the oldest is taken to have finished. */
#define TASKS_KEPT 65536

#define KEY(process, handle) (uint64_t[]){(process)->index, handle}, 2 * sizeof(uint64_t)

void ht_hang_devices_open(struct ht_hang *hang)
{
    hang->devices = ht_zalloc(sizeof *hang->devices);
    ht_nccl_open(hang->devices);
}

static struct ht_lineup *queue_of(struct ht_hang_devices *devices,
                                  const struct ht_traced_process *process, uint64_t handle)
{
    struct ht_lineup *queue = ht_dict_add(&devices->queues, KEY(process, handle), sizeof *queue);

    while (devices->of_process.count <= process->index)
        HT_PUSH(devices->of_process, (ht_lineups){0});
    if (!queue->is_listed)
        HT_PUSH(devices->of_process.items[process->index], queue);
    queue->is_listed = true;
    return queue;
}

static void drop_signal(struct ht_signal *signal)
{
    if (signal && !--signal->references)
        free(signal);
}

static struct ht_signal *find_signal(const struct ht_hang_devices *devices,
                                     const struct ht_traced_process *process, uint64_t handle)
{
    struct ht_signal **known = ht_dict_find(&devices->signals, KEY(process, handle));

    return known ? *known : NULL;
}

/* Work that awaits the event's earlier use goes on doing so. */
static void renew_signal(struct ht_hang_devices *devices, const struct ht_traced_process *process,
                         uint64_t handle, struct ht_signal value)
{
    struct ht_signal **known = ht_dict_add(&devices->signals, KEY(process, handle), sizeof(void *));

    if (!*known || !(*known)->needs_host) {
        drop_signal(*known);
        *known = ht_zalloc(sizeof **known);
        (*known)->references = 1;
    }
    value.references = (*known)->references;
    **known = value;
}

/* What it waited for has finished too. */
static void finish_up_to(struct ht_hang_devices *devices, struct ht_spot spot)
{
    HT_VECTOR(struct ht_spot) due = {0};

    for (;; spot = due.items[--due.count]) {
        struct ht_lineup *queue = spot.queue;

        while (queue && queue->finished < spot.number) {
            struct ht_task *task = ht_task_at(queue, ++queue->finished);

            HT_EACH (signal, task->awaits) {
                HT_PUSH(due, (*signal)->after);
                drop_signal(*signal);
            }
            free(task->awaits.items);
            if (task->id)
                ht_dict_remove(&devices->timed, &task->id, sizeof task->id);
        }

        size_t left = queue ? queue->submitted - queue->finished : 0;
        if (queue && left < (queue->tasks.count + 1) / 2) {
            memmove(queue->tasks.items, queue->tasks.items + queue->tasks.count - left,
                    left * sizeof *queue->tasks.items);
            queue->tasks.count = left;
        }
        if (!due.count)
            break;
    }
    free(due.items);
}

static struct ht_signal end_of(struct ht_lineup *queue)
{
    return (struct ht_signal){.after = {queue, queue->submitted}};
}

/* CUDA's and HIP's launches, and NCCL's calls, name their stream alike and have no role for it. */
static bool find_queue(const struct ht_roles *roles, const struct ht_record *entry,
                       uint64_t *handle)
{
    const struct ht_event_class *class = entry->class;

    if (ht_role_number(roles, HT_ROLE_WORK_QUEUE, entry, 0, handle))
        return true;
    if (!class->causes_device_work &&
        !(class->call_class == HT_CLASS_TRANSFER && ht_class_is_nccl(class)))
        return false;
    *handle = ht_record_number(entry, "stream") | ht_record_number(entry, "hStream");
    return true;
}

static struct ht_task *submit(struct ht_hang_devices *devices, const struct ht_step *step,
                              const struct ht_roles *roles, struct ht_lineup *queue)
{
    const struct ht_traced_process *process = step->thread->process;
    struct ht_task task = {ht_moment_of(step->thread, step->call), .id = step->correlation};
    struct ht_spot spot = {queue, queue->submitted + 1};
    uint64_t handle;

    for (size_t i = 0; ht_role_number(roles, HT_ROLE_WORK_AWAITS, step->record, i, &handle); i++) {
        struct ht_signal *signal = find_signal(devices, process, handle);

        if (signal) {
            signal->references++;
            HT_PUSH(task.awaits, signal);
        }
    }
    for (size_t i = 0; ht_role_number(roles, HT_ROLE_WORK_LISTS, step->record, i, &handle); i++) {
        struct ht_signal *list = ht_zalloc(sizeof *list);

        *list = end_of(queue_of(devices, process, handle));
        list->references = 1;
        HT_PUSH(task.awaits, list);
    }
    for (size_t i = 0; ht_role_number(roles, HT_ROLE_WORK_SIGNALS, step->record, i, &handle); i++) {
        if (handle)
            renew_signal(devices, process, handle, (struct ht_signal){.after = spot});
    }
    if (queue->submitted - queue->finished == TASKS_KEPT)
        finish_up_to(devices, (struct ht_spot){queue, queue->finished + 1});
    HT_PUSH(queue->tasks, task);
    queue->submitted++;
    if (task.id)
        *(struct ht_spot *)ht_dict_add(&devices->timed, &task.id, sizeof task.id, sizeof spot) =
            spot;
    while (devices->latest.count <= step->thread->index)
        HT_PUSH(devices->latest, (struct ht_spot){0});
    devices->latest.items[step->thread->index] = spot;
    return ht_task_at(queue, spot.number);
}

void ht_goals_of_handle(struct ht_hang *hang, const struct ht_traced_process *process,
                        uint64_t handle, ht_goals *goals)
{
    const struct ht_signal *signal = find_signal(hang->devices, process, handle);
    struct ht_lineup *queue = ht_dict_find(&hang->devices->queues, KEY(process, handle));

    if (signal || queue)
        HT_PUSH(*goals, signal ? *signal : end_of(queue));
}

void ht_goals_of_process(struct ht_hang *hang, const struct ht_traced_process *process,
                         ht_goals *goals)
{
    if (process->index >= hang->devices->of_process.count)
        return;

    /* Idle queues leave the list, or each wait would cost a step for every queue there has been. */
    ht_lineups *queues = &hang->devices->of_process.items[process->index];
    size_t kept = 0;
    HT_EACH (queue, *queues) {
        (*queue)->is_listed = (*queue)->finished < (*queue)->submitted;
        if ((*queue)->is_listed)
            HT_PUSH(*goals, end_of(queues->items[kept++] = *queue));
    }
    queues->count = kept;
}

void ht_goals_of_call(struct ht_hang *hang, const struct ht_traced_thread *thread,
                      const struct ht_open_call *call, ht_goals *goals)
{
    static const enum ht_role waits[] = {HT_ROLE_WAITS_QUEUE, HT_ROLE_WAITS_EVENT};
    const struct ht_record *entry = &call->entry;
    const struct ht_roles *roles = ht_roles_of(&hang->explanation->objects.book, entry->class);
    bool is_wait = entry->class->call_class == HT_CLASS_WAIT;
    uint64_t handle, blocks = roles->blocks;

    for (size_t role = 0; is_wait && role < HT_COUNT(waits); role++) {
        for (size_t i = 0; ht_role_number(roles, waits[role], entry, i, &handle); i++)
            ht_goals_of_handle(hang, thread->process, handle, goals);
    }
    if (is_wait && roles->waits_for_all)
        ht_goals_of_process(hang, thread->process, goals);
    ht_role_number(roles, HT_ROLE_WORK_BLOCKING, entry, 0, &blocks);
    if (blocks && find_queue(roles, entry, &handle))
        ht_goals_of_handle(hang, thread->process, handle, goals);
}

/* Level Zero's events are all like OpenCL's user events, until some work is to signal them. */
static void note_made(struct ht_hang *hang, const struct ht_step *step,
                      const struct ht_object *object, bool by_work)
{
    const struct ht_traced_process *process = step->thread->process;
    struct ht_hang_devices *devices = hang->devices;
    const char *function = step->call->entry.class->name;

    if (by_work)
        renew_signal(devices, process, object->value,
                     (struct ht_signal){.after = devices->latest.items[step->thread->index]});
    else if (strcmp(function, "clCreateUserEvent") == 0 || strcmp(function, "zeEventCreate") == 0)
        renew_signal(devices, process, object->value,
                     (struct ht_signal){.needs_host = true, .created = object->created});
}

/* What the runtime has refused keeps its number in the queue, and holds up nothing. */
static void withdraw(struct ht_hang_devices *devices, const struct ht_step *step)
{
    size_t thread = step->thread->index;
    struct ht_spot spot =
        thread < devices->latest.count ? devices->latest.items[thread] : (struct ht_spot){0};
    struct ht_task *task = spot.queue && spot.number > spot.queue->finished
                               ? ht_task_at(spot.queue, spot.number)
                               : NULL;

    if (!task || task->at.time_ns != step->call->time_ns)
        return;
    HT_EACH (signal, task->awaits)
        drop_signal(*signal);
    task->awaits.count = 0;
    ht_nccl_withdraw(task);
    task->is_refused = true;
}

static void leave(struct ht_hang *hang, const struct ht_step *step, const struct ht_roles *roles)
{
    const struct ht_record *entry = &step->call->entry;
    const struct ht_field *status = step->record->class->status;
    ht_goals goals = {0};
    uint64_t handle;

    if (ht_record_failed(step->record))
        withdraw(hang->devices, step);
    HT_EACH (object, hang->explanation->objects.made)
        note_made(hang, step, *object, find_queue(roles, entry, &handle));

    /* A wait with a time limit has a code, which is no failure, for when that runs out. */
    if (!status || !ht_record_integer(step->record, status))
        ht_goals_of_call(hang, step->thread, step->call, &goals);
    HT_EACH (goal, goals)
        finish_up_to(hang->devices, goal->after);
    free(goals.items);
}

static void enter(struct ht_hang *hang, const struct ht_step *step, const struct ht_roles *roles)
{
    const struct ht_traced_process *process = step->thread->process;
    struct ht_hang_devices *devices = hang->devices;
    struct ht_task *task = NULL;
    uint64_t handle;

    if (find_queue(roles, step->record, &handle) &&
        !ht_objects_capturing(&hang->explanation->objects, process)) {
        task = submit(devices, step, roles, queue_of(devices, process, handle));
        task->kernel =
            ht_kernel_launched(&hang->explanation->kernels, &hang->explanation->objects, step);
    }
    if (ht_role_number(roles, HT_ROLE_EVENT_SETS, step->record, 0, &handle))
        renew_signal(devices, process, handle, (struct ht_signal){0});
    else if (strcmp(step->record->class->name, "clSetUserEventStatus") == 0)
        renew_signal(devices, process, ht_record_number(step->record, "event"),
                     (struct ht_signal){0});
    ht_nccl_step(devices, step, task);
}

void ht_hang_devices_step(struct ht_hang *hang, const struct ht_step *step)
{
    const struct ht_objects *objects = &hang->explanation->objects;
    const struct ht_event_class *class = step->record->class;
    struct ht_hang_devices *devices = hang->devices;

    if (class->is_own && step->correlation) {
        const struct ht_spot *spot =
            ht_dict_find(&devices->timed, &step->correlation, sizeof step->correlation);

        /* A later node of a graph may hang, so a node finishes only the work before its graph. */
        if (spot) {
            bool is_node = ht_record_number(step->record, "graph");

            finish_up_to(devices, (struct ht_spot){spot->queue, spot->number - is_node});
        }
    }
    if (class->kind == HT_EVENT_INSTANT)
        ht_nccl_note_late_comm(devices, step);
    if (!objects->roles || class->python_role || strcmp(class->api, "mpi") == 0)
        return;
    HT_EACH (object, objects->ended) {
        drop_signal(find_signal(devices, step->thread->process, (*object)->value));
        ht_dict_remove(&devices->signals, KEY(step->thread->process, (*object)->value));
    }
    if (class->kind == HT_EVENT_ENTRY) {
        enter(hang, step, objects->roles);
    } else {
        leave(hang, step, objects->roles);
        ht_nccl_step(devices, step, NULL);
    }
}

void ht_hang_devices_close(struct ht_hang *hang)
{
    struct ht_hang_devices *devices = hang->devices;

    HT_EACH (queue, devices->queues.values)
        finish_up_to(devices, end_of(*queue).after);
    HT_EACH (each, devices->queues.values) {
        struct ht_lineup *queue = *each;

        free(queue->tasks.items);
        free(queue->followers.items);
    }
    HT_EACH (signal, devices->signals.values)
        drop_signal(*(struct ht_signal **)*signal);
    HT_EACH (queues, devices->of_process)
        free(queues->items);
    ht_nccl_close(devices);
    ht_dict_free(&devices->queues);
    ht_dict_free(&devices->signals);
    ht_dict_free(&devices->timed);
    free(devices->of_process.items);
    free(devices->latest.items);
    free(devices->runnable.items);
    free(devices);
}
