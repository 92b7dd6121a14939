/* Command lists, which are filled, closed and submitted; and the events that they signal. */
#include "analysis/validate/calls.h"

enum { UNCLOSED, CLOSED, NOT_RESET };

static const struct ht_rule rules[] = {
    [UNCLOSED] = {"unclosed-command-list", HT_SEVERITY_ERROR,
                  "A command list is submitted without being closed"},
    [CLOSED] = {"closed-command-list", HT_SEVERITY_ERROR,
                "A command is appended to a list that was closed and not reset"},
    [NOT_RESET] = {"event-not-reset", HT_SEVERITY_WARNING,
                   "An event is to be signalled again with no reset between"},
};

struct change {
    struct ht_object *event; /* held */
    bool signals;
    struct ht_moment at;
};

/* Of a list, an event, or a pool whose events only this process resets. */
struct status {
    struct ht_moment since; /* its closing, or its signal; zero if it is open, or was reset */
    HT_VECTOR(struct change) changes;
};

struct lists {
    struct ht_validation *validation;
    struct ht_dict statuses; /* by object */
};

static struct status *status_of(const struct lists *lists, const struct ht_object *object)
{
    return object ? ht_dict_find(&lists->statuses, &object, sizeof(void *)) : NULL;
}

static struct status *list_status(const struct lists *lists, const struct ht_object *object)
{
    return object && object->making == HT_MAKING_LIST ? status_of(lists, object) : NULL;
}

static void empty(struct status *status)
{
    HT_EACH (change, status->changes)
        ht_object_drop(change->event);
    free(status->changes.items);
    *status = (struct status){0};
}

static bool bears_on_lists(const struct ht_roles *roles)
{
    return roles->making == HT_MAKING_LIST || roles->of[HT_ROLE_LIST_CLOSES].count ||
           roles->of[HT_ROLE_LIST_RESETS].count || roles->of[HT_ROLE_WORK_LISTS].count;
}

static bool bears_on_events(const struct ht_roles *roles)
{
    return bears_on_lists(roles) || roles->of[HT_ROLE_EVENT_RESETS].count ||
           roles->of[HT_ROLE_EVENT_SETS].count;
}

static bool lacks(const struct lists *lists, const struct ht_step *step, ht_need *need)
{
    return ht_lacks(lists->validation, step->thread->process, step->record->class->api, need);
}

static void enter(const struct lists *lists, const struct ht_step *step)
{
    struct ht_objects *objects = &lists->validation->objects;
    struct ht_findings *findings = &lists->validation->findings;
    const struct ht_object *list = ht_objects_in_role(objects, step, HT_ROLE_WORK_QUEUE, 0);
    const struct status *status = list_status(lists, list);
    struct ht_finding *finding;
    uint64_t handle;

    if (status && status->since.class && !lacks(lists, step, bears_on_lists)) {
        finding = ht_findings_add(findings, &rules[CLOSED], ht_step_moment(step),
                                  "%s is closed, and must be reset before anything is appended",
                                  ht_object_name(list).text);
        if (finding->count == 1) {
            ht_finding_history(finding, list);
            ht_finding_detail(finding, status->since, "closed by");
        }
    }
    for (size_t i = 0; ht_role_number(objects->roles, HT_ROLE_WORK_LISTS, step->record, i, &handle);
         i++) {
        status =
            list_status(lists, list = ht_objects_in_role(objects, step, HT_ROLE_WORK_LISTS, i));
        if (!status || status->since.class || lacks(lists, step, bears_on_lists))
            continue;
        finding =
            ht_findings_add(findings, &rules[UNCLOSED], ht_step_moment(step),
                            "%s is submitted without being closed", ht_object_name(list).text);
        if (finding->count == 1)
            ht_finding_history(finding, list);
    }
}

static void apply(const struct lists *lists, const struct ht_step *step,
                  const struct change *change)
{
    struct status *status = status_of(lists, change->event);

    if (!status)
        return;
    if (change->signals && status->since.class && !lacks(lists, step, bears_on_events) &&
        !ht_family_lacks_source(change->event->family)) {
        struct ht_finding *finding =
            ht_findings_add(&lists->validation->findings, &rules[NOT_RESET], change->at,
                            "%s is signalled again with no reset, so a wait for it returns at once",
                            ht_object_name(change->event).text);

        if (finding->count == 1) {
            ht_finding_history(finding, change->event);
            ht_finding_detail(finding, status->since, "signalled before by");
            if (change->at.time_ns != step->call->time_ns)
                ht_finding_detail(finding, ht_step_moment(step), "submitted by");
        }
    }
    status->since = change->signals ? change->at : (struct ht_moment){0};
}

/* In a list, it takes effect each time that the list is submitted. */
static void change_event(const struct lists *lists, const struct ht_step *step, enum ht_role role)
{
    struct ht_objects *objects = &lists->validation->objects;
    struct change change = {ht_objects_in_role(objects, step, role, 0),
                            role != HT_ROLE_EVENT_RESETS, ht_step_moment(step)};

    if (!change.event)
        return;

    struct status *list =
        list_status(lists, ht_objects_in_role(objects, step, HT_ROLE_WORK_QUEUE, 0));
    if (list) {
        ht_object_hold(change.event);
        HT_PUSH(list->changes, change);
    } else {
        apply(lists, step, &change);
    }
}

/* Events that count need no reset, and are asked for by an extension of the description. */
static bool is_plain_pool(const struct ht_roles *roles, const struct ht_record *entry)
{
    const struct ht_parameter *description = roles->of[HT_ROLE_DESCRIPTION].items;
    uint64_t next, flags;
    const struct ht_type *type =
        description ? ht_record_member(entry, description->field, "flags", &flags) : NULL;

    if (!type || !ht_record_member(entry, description->field, "pNext", &next) || next)
        return false;
    HT_EACH (label, type->labels) {
        if ((flags & label->value) && strstr(label->name, "_IPC"))
            return false;
    }
    return true;
}

static bool is_followed(const struct lists *lists, const struct ht_step *step,
                        const struct ht_object *object)
{
    if (object->making == HT_MAKING_EVENT_POOL)
        return is_plain_pool(lists->validation->objects.roles, &step->call->entry);
    return object->making == HT_MAKING_LIST ||
           (object->parent && object->parent->making == HT_MAKING_EVENT_POOL &&
            status_of(lists, object->parent));
}

static void succeed(struct lists *lists, const struct ht_step *step)
{
    struct ht_objects *objects = &lists->validation->objects;
    struct status *list;
    uint64_t handle;

    HT_EACH (object, objects->made) {
        if (is_followed(lists, step, *object))
            ht_dict_add(&lists->statuses, object, sizeof(void *), sizeof *list);
    }
    if ((list = list_status(lists, ht_objects_in_role(objects, step, HT_ROLE_LIST_CLOSES, 0))))
        list->since = ht_step_moment(step);
    if ((list = list_status(lists, ht_objects_in_role(objects, step, HT_ROLE_LIST_RESETS, 0))))
        empty(list);
    for (size_t i = 0;
         ht_role_number(objects->roles, HT_ROLE_WORK_LISTS, &step->call->entry, i, &handle); i++) {
        list = list_status(lists, ht_objects_in_role(objects, step, HT_ROLE_WORK_LISTS, i));
        for (size_t k = 0; list && k < list->changes.count; k++)
            apply(lists, step, &list->changes.items[k]);
    }
    change_event(lists, step, HT_ROLE_WORK_SIGNALS);
    change_event(lists, step, HT_ROLE_EVENT_SETS);
    change_event(lists, step, HT_ROLE_EVENT_RESETS);
}

static void step(void *state, const struct ht_step *step)
{
    struct lists *lists = state;

    HT_EACH (object, lists->validation->objects.ended) {
        struct status *status = status_of(lists, *object);

        if (status) {
            empty(status);
            ht_dict_remove(&lists->statuses, object, sizeof(void *));
        }
    }
    if (ht_step_enters(step))
        enter(lists, step);
    else if (ht_step_returns(step) && !ht_record_failed(step->record))
        succeed(lists, step);
}

static void *start(struct ht_validation *validation)
{
    struct lists *lists =
        ht_validation_has(validation, bears_on_lists) ? ht_zalloc(sizeof *lists) : NULL;

    if (lists)
        lists->validation = validation;
    return lists;
}

static void finish(void *state)
{
    struct lists *lists = state;

    for (size_t i = 0; i < HT_COUNT(rules); i++) {
        ht_withdraw_if_damaged(lists->validation, &rules[i]);
        ht_stand_down_if_lacking(lists->validation, &rules[i],
                                 i == NOT_RESET ? bears_on_events : bears_on_lists);
    }
    HT_EACH (status, lists->statuses.values)
        empty(*status);
    ht_dict_free(&lists->statuses);
    free(lists);
}

static const struct ht_checker checker = {
    "Level Zero", 40, rules, HT_COUNT(rules), start, step, finish,
};
HT_REGISTER(checkers, checker);
