/* Work that the program never waited for: before releasing what it uses, or before exiting. */
#include "analysis/validate/submissions.h"
#include "util/table.h"

/* How far the end of device work may be misplaced on the host's clock. */
#define CLOCK_MARGIN_NS 100000

enum { IN_USE, WITHOUT_WAIT, UNWAITED_READ };

static const struct ht_rule rules[] = {
    [IN_USE] = {"release-in-use", HT_SEVERITY_ERROR,
                "It is released while the device still has work that uses it"},
    [WITHOUT_WAIT] = {"release-without-wait", HT_SEVERITY_WARNING,
                      "The same with no wait, where the work may have ended in time"},
    [UNWAITED_READ] = {"unwaited-read", HT_SEVERITY_WARNING,
                       "A copy to the host is never waited for"},
};

static const char *const no_polls = "polling calls are recorded only with --mode full";

/*
 * A program may learn of an end in ways that no trace shows, such as a flag in shared memory. So
 * a release is an error only once the device has said that the work outlasted it.
 */
struct suspect {
    struct ht_object *object; /* held */
    struct ht_moment release, work;
};

typedef HT_VECTOR(struct suspect) suspects;

struct checking {
    struct ht_submissions submissions;
    struct ht_dict suspects; /* by the work's id */
};

static bool polls_events(const struct ht_roles *roles)
{
    return ht_roles_poll(roles) && roles->of[HT_ROLE_WAITS_EVENT].count;
}

static bool polls_queues(const struct ht_roles *roles)
{
    return ht_roles_poll(roles) && roles->of[HT_ROLE_WAITS_QUEUE].count;
}

static bool lacks(struct ht_validation *validation, struct ht_moment at, ht_need *need)
{
    return ht_lacks(validation, at.thread->process, at.class->api, need);
}

/* `late_ns` is how long the work outlasted the release, or 0 if that is not shown. */
static void accuse(struct ht_validation *validation, const struct suspect *suspect,
                   uint64_t late_ns)
{
    struct ht_object_name name = ht_object_name(suspect->object);
    struct ht_finding *finding =
        late_ns ? ht_findings_add(&validation->findings, &rules[IN_USE], suspect->release,
                                  "%s is released %s before the end of work that uses it",
                                  name.text, ht_duration(late_ns).text)
                : ht_findings_add(&validation->findings, &rules[WITHOUT_WAIT], suspect->release,
                                  "%s is released with no wait for work that uses it", name.text);

    if (finding->count == 1) {
        ht_finding_detail(finding, suspect->object->created, "created by");
        ht_finding_detail(finding, suspect->work, "work submitted by");
    }
}

static void check_release(struct checking *checking, const struct ht_step *step,
                          struct ht_object *object)
{
    struct ht_validation *validation = checking->submissions.validation;
    const ht_points *points = ht_submissions_using(&checking->submissions, object);

    for (size_t i = 0; points && i < points->count; i++) {
        const struct ht_work *work = ht_work_at(points->items[i]);

        if (!work || work->is_over || lacks(validation, work->at, ht_bears_on_work))
            continue;

        /* The tracer looks for ended work whenever a poll succeeds, recorded or not. */
        struct suspect suspect = {object, ht_step_moment(step), work->at};
        if (work->is_timed) {
            suspects *list =
                ht_dict_add(&checking->suspects, &work->id, sizeof work->id, sizeof *list);

            ht_object_hold(object);
            HT_PUSH(*list, suspect);
        } else if (lacks(validation, work->at, polls_events)) {
            ht_stand_down(validation, &rules[WITHOUT_WAIT], step->thread->process, no_polls);
        } else {
            accuse(validation, &suspect, 0);
        }
    }
}

/* Judges those whose release came well before `end_ns`; or, if that is 0, all. */
static void judge(struct ht_validation *validation, suspects *list, uint64_t end_ns)
{
    size_t kept = 0;

    HT_EACH (suspect, *list) {
        if (end_ns && end_ns <= suspect->release.time_ns + CLOCK_MARGIN_NS) {
            list->items[kept++] = *suspect;
        } else {
            accuse(validation, suspect, end_ns ? end_ns - suspect->release.time_ns : 0);
            ht_object_drop(suspect->object);
        }
    }
    list->count = kept;
    if (!end_ns)
        free(list->items);
}

static void follow_device(struct checking *checking, const struct ht_step *step)
{
    const uint64_t *id = &step->correlation;
    suspects *list = ht_dict_find(&checking->suspects, id, sizeof *id);

    if (list && step->end_ns)
        judge(checking->submissions.validation, list, step->end_ns);
    if (!step->record->class->is_own)
        return;
    ht_queues_retire(&checking->submissions.queues, *id);
    if (list)
        judge(checking->submissions.validation, list, 0);
    ht_dict_remove(&checking->suspects, id, sizeof *id);
}

static void step(void *state, const struct ht_step *step)
{
    struct checking *checking = state;
    const struct ht_objects *objects = &checking->submissions.validation->objects;

    ht_submissions_step(&checking->submissions, step);
    if (!step->call && step->correlation)
        follow_device(checking, step);
    if (!step->call || !objects->roles->releases_at_once)
        return;
    HT_EACH (use, objects->uses) {
        if (use->action == HT_ACTION_RELEASE && !use->is_stale)
            check_release(checking, step, use->object);
    }
}

static void check_read(struct ht_validation *validation, struct ht_point point)
{
    const struct ht_work *work = ht_work_at(point);
    const struct ht_queue *queue = point.queue;
    bool had_event = work->is_over ? work->had_event : queue->last_signal >= point.number;

    if (!work->read.class || lacks(validation, work->at, ht_bears_on_work))
        return;
    if (!queue->process->exited)
        ht_stand_down(validation, &rules[UNWAITED_READ], queue->process, HT_NO_EXIT);
    else if (lacks(validation, work->at, polls_queues) ||
             ((had_event || queue->is_awaited) && lacks(validation, work->at, polls_events)))
        ht_stand_down(validation, &rules[UNWAITED_READ], queue->process, no_polls);
    else
        ht_findings_add(&validation->findings, &rules[UNWAITED_READ], work->read,
                        "a copy to the host is never waited for, so its data may not have come");
}

static bool releases_at_once(const struct ht_roles *roles)
{
    return roles->releases_at_once;
}

static void *start(struct ht_validation *validation)
{
    struct checking *checking =
        ht_validation_has(validation, ht_bears_on_work) ? ht_zalloc(sizeof *checking) : NULL;

    if (checking)
        checking->submissions.validation = validation;
    return checking;
}

static void finish(void *state)
{
    struct checking *checking = state;
    struct ht_validation *validation = checking->submissions.validation;

    HT_EACH (list, checking->suspects.values)
        judge(validation, *list, 0);
    HT_EACH (each, checking->submissions.queues.by_handle.values) {
        struct ht_queue *queue = *each;

        for (uint64_t number = queue->waited + 1; number <= queue->submitted; number++)
            check_read(validation, (struct ht_point){queue, number});
    }
    for (size_t i = 0; i < HT_COUNT(rules); i++) {
        ht_withdraw_if_damaged(validation, &rules[i]);
        ht_stand_down_if_lacking(validation, &rules[i], ht_bears_on_work);
    }
    HT_EACH (process, validation->steps.processes) {
        if (!(*process)->device && ht_validation_has(validation, releases_at_once))
            ht_stand_down(validation, &rules[IN_USE], *process,
                          "--no-device left device times out");
    }
    ht_submissions_free(&checking->submissions);
    ht_dict_free(&checking->suspects);
    free(checking);
}

static const struct ht_checker checker = {
    "Every API", 12, rules, HT_COUNT(rules), start, step, finish,
};
HT_REGISTER(checkers, checker);
