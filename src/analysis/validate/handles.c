/* The life of every API's handles and allocations, and the contexts that they belong to. */
#include "analysis/validate/calls.h"
#include "util/table.h"

#include <stdio.h>

enum { USE_AFTER_RELEASE, DOUBLE_RELEASE, WRONG_CONTEXT, LEAK };

static const struct ht_rule rules[] = {
    [USE_AFTER_RELEASE] = {"use-after-release", HT_SEVERITY_ERROR,
                           "A handle or an allocation is used after its release"},
    [DOUBLE_RELEASE] = {"double-release", HT_SEVERITY_ERROR,
                        "It is released more often than it was created and retained"},
    [WRONG_CONTEXT] = {"wrong-context", HT_SEVERITY_ERROR,
                       "One call is given objects of two contexts"},
    [LEAK] = {"leak", HT_SEVERITY_WARNING, "It is still held when the process exits"},
};

const struct ht_rule *const ht_use_after_release = &rules[USE_AFTER_RELEASE];

struct place {
    char text[96];
};

static struct place place_of(const struct ht_use *use)
{
    struct place place;

    if (use->parameter)
        snprintf(place.text, sizeof place.text, "%s", use->parameter);
    else
        snprintf(place.text, sizeof place.text, "kernel argument %zu", use->argument);
    return place;
}

static void report_stale(struct ht_validation *validation, const struct ht_step *step,
                         const struct ht_use *use)
{
    const struct ht_object *object = use->object;
    uint64_t variant = (uintptr_t)object->created.origin;

    if (ht_family_lacks_source(object->family))
        return;

    struct ht_finding *finding =
        use->action == HT_ACTION_RELEASE
            ? ht_findings_add_apart(&validation->findings, &rules[DOUBLE_RELEASE], variant,
                                    ht_step_moment(step), "%s is released again",
                                    ht_object_name(object).text)
            : ht_findings_add_apart(&validation->findings, &rules[USE_AFTER_RELEASE], variant,
                                    ht_step_moment(step), "%s is used after its release, as %s",
                                    ht_object_name(object).text, place_of(use).text);
    if (finding->count == 1)
        ht_finding_history(finding, object);
}

/* To another context, host memory is as good as any that the program has allocated itself. */
static const struct ht_object *context_of(const struct ht_use *use)
{
    const struct ht_object *object = use->object;

    if (object->state != HT_OBJECT_LIVE ||
        (object->family->kind->is_memory && object->memory != HT_MEMORY_DEVICE &&
         use->action != HT_ACTION_RELEASE))
        return NULL;
    return object->making == HT_MAKING_CONTEXT ? object : object->context;
}

static void check_contexts(struct ht_validation *validation, const struct ht_step *step)
{
    const struct ht_use *first = NULL;

    HT_EACH (use, validation->objects.uses) {
        const struct ht_object *context = context_of(use);

        if (!context || context->state == HT_OBJECT_FORGOTTEN)
            continue;
        first = first ? first : use;
        if (context == context_of(first) || context->family != context_of(first)->family ||
            ht_family_lacks_source(first->object->family) ||
            ht_family_lacks_source(use->object->family))
            continue;

        struct ht_finding *finding = ht_findings_add(
            &validation->findings, &rules[WRONG_CONTEXT], ht_step_moment(step),
            "%s, as %s, is not of the same context as %s", ht_object_name(use->object).text,
            place_of(use).text, place_of(first).text);
        if (finding->count == 1) {
            ht_finding_detail(finding, use->object->created, "created by");
            ht_finding_detail(finding, context->created, "its context was created by");
            ht_finding_detail(finding, context_of(first)->created, "the other was created by");
        }
        return;
    }
}

static void step(void *state, const struct ht_step *step)
{
    struct ht_validation *validation = state;
    const struct ht_objects *objects = &validation->objects;

    HT_EACH (use, objects->uses) {
        if (use->is_stale)
            report_stale(validation, step, use);
    }
    if (objects->uses.count > 1 && !objects->roles->crosses_contexts)
        check_contexts(validation, step);
}

static int compare_creations(const void *left, const void *right)
{
    const struct ht_object *a = *(const struct ht_object *const *)left;
    const struct ht_object *b = *(const struct ht_object *const *)right;

    return HT_ORDER(a->created.time_ns, b->created.time_ns);
}

struct loss {
    struct ht_finding *finding;
    uint64_t bytes;
};

static void report_leak(struct ht_validation *validation, struct ht_dict *losses,
                        const struct ht_object *object)
{
    bool retained = object->retained.class;
    struct ht_finding *finding = ht_findings_add_apart(
        &validation->findings, &rules[LEAK], object->family->kind->index, object->created,
        "%s is %s", ht_object_name(object).text,
        retained ? "retained more often than it is released" : "never released");
    struct loss *loss = ht_dict_add(losses, &finding, sizeof(void *), sizeof *loss);

    if (finding->count == 1 && retained)
        ht_finding_detail(finding, object->retained, "last retained by");
    if (finding->count == 1 && object->released.class)
        ht_finding_detail(finding, object->released, "last released by");
    *loss = (struct loss){finding, loss->bytes + object->size};
}

/* For each process, whether it ended inside MPI, as when MPICH aborts a job by calling exit. */
static bool *find_left_in_mpi(const struct ht_steps *steps)
{
    bool *left = ht_zalloc(steps->processes.count);

    HT_EACH (thread, steps->threads) {
        HT_EACH (call, (*thread)->calls)
            left[(*thread)->process->index] |= strcmp(call->entry.class->api, "mpi") == 0;
    }
    return left;
}

static void find_leaks(struct ht_validation *validation)
{
    HT_VECTOR(const struct ht_object *) leaked = {0};
    struct ht_dict losses = {0};
    bool *left_in_mpi = find_left_in_mpi(&validation->steps);

    HT_EACH (each, validation->objects.families) {
        const struct ht_family *family = *each;
        const char *why = ht_family_lacks_count(family);

        if (!family->is_releasable)
            continue;
        if (!why && (!family->process->exited || left_in_mpi[family->process->index]))
            why = HT_NO_EXIT;
        if (why)
            ht_stand_down(validation, &rules[LEAK], family->process, why);
        HT_EACH (object, family->live) {
            if (!why && (*object)->references && !(*object)->is_internal)
                HT_PUSH(leaked, *object);
        }
    }
    free(left_in_mpi);
    HT_SORT(leaked, compare_creations);
    HT_EACH (object, leaked)
        report_leak(validation, &losses, *object);
    HT_EACH (each, losses.values) {
        const struct loss *loss = *each;

        if (loss->finding->count > 1 && loss->bytes)
            ht_finding_detail(loss->finding, (struct ht_moment){0}, "%s in all",
                              ht_size(loss->bytes).text);
    }
    ht_dict_free(&losses);
    free(leaked.items);
}

static bool changes_objects(const struct ht_roles *roles)
{
    return roles->of[HT_ROLE_CREATES].count || roles->of[HT_ROLE_RETAINS].count ||
           roles->of[HT_ROLE_RELEASES].count;
}

static bool shows_objects(const struct ht_roles *roles)
{
    return changes_objects(roles) || (roles->of[HT_ROLE_RETURNS].count && !ht_roles_poll(roles));
}

static bool uses_objects(const struct ht_roles *roles)
{
    return shows_objects(roles) || (roles->of[HT_ROLE_HANDLES].count && !ht_roles_poll(roles));
}

static void finish(void *state)
{
    static ht_need *const needs[] = {uses_objects, shows_objects, uses_objects, changes_objects};
    struct ht_validation *validation = state;

    for (size_t i = 0; i < HT_COUNT(rules); i++) {
        ht_withdraw_if_damaged(validation, &rules[i]);
        ht_stand_down_if_lacking(validation, &rules[i], needs[i]);
    }
    find_leaks(validation);
}

static const struct ht_checker checker = {
    "Every API", 10, rules, HT_COUNT(rules), ht_start_plainly, step, finish,
};
HT_REGISTER(checkers, checker);
