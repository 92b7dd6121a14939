/* Work counts from its call's entry, and a wait from its exit. */
#include "analysis/validate/submissions.h"

/* CUDA's and HIP's default streams have handles up to this, and wait for other streams. */
#define LAST_DEFAULT_STREAM 2

/* What one call, or all that have been appended to a list, will do. */
struct commands {
    HT_VECTOR(struct ht_object *) uses; /* held, in a list */
    HT_VECTOR(uint64_t) awaits, signals;
    struct ht_moment read;
};

struct call {
    struct ht_submissions *all;
    struct ht_objects *objects;
    const struct ht_step *step;
    const struct ht_roles *roles;
    const struct ht_traced_process *process;
};

bool ht_bears_on_work(const struct ht_roles *roles)
{
    return !ht_roles_poll(roles) &&
           (roles->of[HT_ROLE_WORK_QUEUE].count || roles->of[HT_ROLE_WAITS_QUEUE].count ||
            roles->of[HT_ROLE_WAITS_EVENT].count || roles->of[HT_ROLE_LIST_RESETS].count ||
            roles->waits_for_all || roles->begins_capture);
}

const ht_points *ht_submissions_using(const struct ht_submissions *all,
                                      const struct ht_object *object)
{
    return ht_dict_find(&all->users, &object, sizeof(void *));
}

static bool number(const struct call *call, enum ht_role role, size_t n, uint64_t *value)
{
    return ht_role_number(call->roles, role, &call->step->call->entry, n, value);
}

/* NULL unless it is a list whose commands run later. */
static struct commands *list_in(const struct call *call, enum ht_role role, size_t n)
{
    const struct ht_object *list = ht_objects_in_role(call->objects, call->step, role, n);

    return list && list->making == HT_MAKING_LIST && list->state == HT_OBJECT_LIVE
               ? ht_dict_add(&call->all->lists, &list, sizeof(void *), sizeof(struct commands))
               : NULL;
}

static void empty(struct commands *commands)
{
    HT_EACH (object, commands->uses)
        ht_object_drop(*object);
    free(commands->uses.items);
    free(commands->awaits.items);
    free(commands->signals.items);
    *commands = (struct commands){0};
}

static enum ht_memory memory_of(const struct call *call, const struct ht_copy_side *side)
{
    const struct ht_object *object =
        side->parameter
            ? ht_objects_find(call->objects, call->process, side->parameter->kind, side->value)
            : NULL;

    return object && object->state == HT_OBJECT_LIVE ? object->memory : HT_MEMORY_NONE;
}

static bool reads_to_host(const struct call *call)
{
    struct ht_copy copy;

    if (!ht_copy_of(call->roles, call->step->record, NULL, &copy) || copy.blocking)
        return false;

    enum ht_memory to = memory_of(call, &copy.to);
    if (to != HT_MEMORY_HOST && (call->roles->stages || to != HT_MEMORY_NONE))
        return false;
    return copy.direction == HT_DIRECTION_TO_HOST ||
           (!copy.direction && memory_of(call, &copy.from) == HT_MEMORY_DEVICE);
}

/* Work is done with the events that it waits for before it begins. */
static bool is_awaited(const struct call *call, const struct ht_use *use)
{
    HT_EACH (parameter, call->roles->of[HT_ROLE_WORK_AWAITS]) {
        if (parameter->field->name == use->parameter)
            return true;
    }
    return false;
}

static void append(const struct call *call, struct commands *commands)
{
    uint64_t event;

    HT_EACH (use, call->objects->uses) {
        if (use->object->family->ends_at_once && !use->is_stale && !is_awaited(call, use)) {
            ht_object_hold(use->object);
            HT_PUSH(commands->uses, use->object);
        }
    }
    for (size_t i = 0; number(call, HT_ROLE_WORK_AWAITS, i, &event); i++)
        HT_PUSH(commands->awaits, event);
    if (number(call, HT_ROLE_WORK_SIGNALS, 0, &event) && event)
        HT_PUSH(commands->signals, event);
    if (reads_to_host(call))
        commands->read = ht_step_moment(call->step);
}

static void note_use(const struct call *call, struct ht_queue *queue,
                     const struct ht_object *object)
{
    ht_points *points = ht_dict_add(&call->all->users, &object, sizeof(void *), sizeof *points);
    size_t kept = 0;

    HT_EACH (point, *points) {
        if (point->queue != queue && ht_work_at(*point))
            points->items[kept++] = *point;
    }
    points->count = kept;
    HT_PUSH(*points, ht_queue_end(queue));
}

static void report_released(const struct call *call, const struct ht_object *object)
{
    struct ht_validation *validation = call->all->validation;

    if (!object->family->kind->is_memory || ht_family_lacks_source(object->family) ||
        ht_objects_find(call->objects, call->process, object->family->kind, object->value) !=
            object ||
        ht_lacks(validation, call->process, call->roles->entry->api, ht_bears_on_work))
        return;

    struct ht_finding *finding = ht_findings_add(
        &validation->findings, ht_use_after_release, ht_step_moment(call->step),
        "%s is used after its release, by a command in the list", ht_object_name(object).text);
    if (finding->count == 1)
        ht_finding_history(finding, object);
}

/* Adds commands to the queue's last work. */
static void run(const struct call *call, struct ht_queue *queue, const struct commands *commands)
{
    struct ht_work *work = ht_work_at(ht_queue_end(queue));

    if (commands->read.class)
        work->read = commands->read;
    HT_EACH (object, commands->uses) {
        if ((*object)->state == HT_OBJECT_LIVE)
            note_use(call, queue, *object);
        else if ((*object)->state == HT_OBJECT_RELEASED)
            report_released(call, *object);
    }
    HT_EACH (event, commands->awaits)
        ht_queues_await(&call->all->queues, queue, *event);
    HT_EACH (event, commands->signals)
        ht_queues_signal(&call->all->queues, queue, *event);
}

static void submit(const struct call *call, struct ht_queue *queue)
{
    const struct ht_open_call *open = call->step->call;
    bool timed = call->step->correlation && call->process->device && !open->unselected;
    struct commands own = {0};
    uint64_t handle;

    ht_queues_submit(&call->all->queues, queue,
                     (struct ht_work){ht_step_moment(call->step), open->id, .is_timed = timed});
    append(call, &own);
    run(call, queue, &own);
    empty(&own);
    for (size_t i = 0; number(call, HT_ROLE_WORK_LISTS, i, &handle); i++) {
        const struct commands *list = list_in(call, HT_ROLE_WORK_LISTS, i);

        if (list)
            run(call, queue, list);
    }
}

/* Other threads may have submitted a little since. */
static void refuse(const struct call *call, struct ht_queue *queue)
{
    struct ht_work *work;

    for (struct ht_point point = ht_queue_end(queue);
         (work = ht_work_at(point)) && work->at.time_ns >= call->step->call->time_ns;
         point.number--) {
        if (work->id == call->step->call->id) {
            work->is_over = true;
            work->read = (struct ht_moment){0};
        }
    }
}

static void wait_for_queue(const struct call *call, uint64_t handle)
{
    struct ht_queues *queues = &call->all->queues;

    if (handle <= LAST_DEFAULT_STREAM)
        ht_queues_wait_for_all(queues, call->process);
    ht_queues_wait(queues, ht_queue_end(ht_queue_of(queues, call->process, handle)));
    for (handle = 0; handle <= LAST_DEFAULT_STREAM; handle++)
        ht_queues_wait(queues, ht_queue_end(ht_queue_of(queues, call->process, handle)));
}

static void follow_submission(const struct call *call, uint64_t handle)
{
    struct commands *list = list_in(call, HT_ROLE_WORK_QUEUE, 0);
    struct ht_queues *queues = &call->all->queues;

    if (list && ht_step_enters(call->step))
        append(call, list);
    if (list || ht_objects_capturing(call->objects, call->process))
        return;

    struct ht_queue *queue = ht_queue_of(queues, call->process, handle);
    if (ht_step_enters(call->step)) {
        submit(call, queue);
    } else if (ht_record_failed(call->step->record)) {
        refuse(call, queue);
    } else {
        HT_EACH (event, call->objects->made)
            ht_queues_signal(queues, queue, (*event)->value);
        if (queue->is_synchronous || ht_call_blocks(call->roles, &call->step->call->entry))
            wait_for_queue(call, handle);
    }
}

static void follow_creation(const struct call *call)
{
    const struct ht_field *field = call->roles->of[HT_ROLE_DESCRIPTION].items->field;
    uint64_t mode;
    const struct ht_type *type = ht_record_member(&call->step->call->entry, field, "mode", &mode);
    const char *name = type ? ht_type_label(type, mode) : NULL;

    for (size_t i = 0; type && i < call->objects->made.count; i++)
        ht_queue_of(&call->all->queues, call->process, call->objects->made.items[i]->value)
            ->is_synchronous = name && strstr(name, "_SYNCHRONOUS");
}

/* An API's first code of success means done; a later one, such as "not ready", does not. */
static void follow_return(const struct call *call)
{
    const struct ht_record *exit = call->step->record;
    struct commands *list = list_in(call, HT_ROLE_LIST_RESETS, 0);
    uint64_t handle;

    if (list)
        empty(list);
    if (call->roles->of[HT_ROLE_DESCRIPTION].count)
        follow_creation(call);
    if (exit->class->status && !ht_record_failed(exit) &&
        ht_record_integer(exit, exit->class->status) != exit->class->codes[0])
        return;
    for (size_t i = 0; number(call, HT_ROLE_WAITS_EVENT, i, &handle); i++)
        ht_queues_wait_for_event(&call->all->queues, call->process, handle);
    if (number(call, HT_ROLE_WAITS_QUEUE, 0, &handle))
        wait_for_queue(call, handle);
    if (call->roles->waits_for_all)
        ht_queues_wait_for_all(&call->all->queues, call->process);
}

static void forget(struct ht_submissions *all, const struct ht_object *object)
{
    ht_points *points = ht_dict_find(&all->users, &object, sizeof(void *));
    struct commands *list = ht_dict_find(&all->lists, &object, sizeof(void *));

    if (points)
        free(points->items);
    if (list)
        empty(list);
    ht_dict_remove(&all->users, &object, sizeof(void *));
    ht_dict_remove(&all->lists, &object, sizeof(void *));
    ht_queues_drop_event(&all->queues, object->family->process, object->value);
}

void ht_submissions_step(struct ht_submissions *all, const struct ht_step *step)
{
    struct ht_objects *objects = &all->validation->objects;
    struct call call = {all, objects, step, objects->roles, step->thread->process};
    uint64_t handle;

    HT_EACH (object, objects->ended)
        forget(all, *object);
    if (!step->call)
        return;
    if (number(&call, HT_ROLE_WORK_QUEUE, 0, &handle))
        follow_submission(&call, handle);
    if (ht_step_returns(step))
        follow_return(&call);
}

void ht_submissions_free(struct ht_submissions *all)
{
    HT_EACH (points, all->users.values)
        free(((ht_points *)*points)->items);
    HT_EACH (list, all->lists.values)
        empty(*list);
    ht_dict_free(&all->users);
    ht_dict_free(&all->lists);
    ht_queues_free(&all->queues);
}
