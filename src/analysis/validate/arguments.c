/* Kernels that are launched before each of their arguments has been set. */
#include "analysis/validate/calls.h"

static const struct ht_rule rule = {"unset-kernel-arg", HT_SEVERITY_ERROR,
                                    "A kernel is launched with an argument that was never set"};

/* NULL unless every call that set its arguments is in the trace. */
static const struct ht_object *followed_kernel(struct ht_validation *validation,
                                               const struct ht_step *step)
{
    const struct ht_object *kernel =
        ht_objects_in_role(&validation->objects, step, HT_ROLE_KERNEL_LAUNCHES, 0);

    return kernel && kernel->state == HT_OBJECT_LIVE && !kernel->family->argument_lack &&
                   !ht_family_lacks_count(kernel->family)
               ? kernel
               : NULL;
}

static size_t first_unset(const struct ht_object *kernel)
{
    size_t index = 0;

    while (index < kernel->arguments.count && kernel->arguments.items[index].is_set)
        index++;
    return index;
}

/*
 * A gap among the arguments shows at the entry. That the last ones are missing shows only if the
 * program has asked how many there are, or the runtime refuses the launch.
 */
static void step(void *state, const struct ht_step *step)
{
    struct ht_validation *validation = state;
    const struct ht_roles *roles = validation->objects.roles;

    if (!roles || !roles->of[HT_ROLE_KERNEL_LAUNCHES].count)
        return;

    const struct ht_object *kernel = followed_kernel(validation, step);
    size_t index = kernel ? first_unset(kernel) : 0;
    bool has_gap = kernel && index < kernel->arguments.count;
    const char *status = ht_step_enters(step) ? NULL : ht_status_name(step->record);
    bool refused = status && ht_class_has_role(roles->entry, "kernel.unset", status);
    if (ht_step_enters(step) ? !has_gap : has_gap || !refused)
        return;
    if (!kernel) {
        ht_findings_add(&validation->findings, &rule, ht_step_moment(step),
                        "a kernel is launched with an argument unset");
        return;
    }

    struct ht_finding *finding = ht_findings_add(&validation->findings, &rule, ht_step_moment(step),
                                                 "%s is launched with argument %zu unset",
                                                 ht_object_name(kernel).text, index);
    if (finding->count == 1)
        ht_finding_history(finding, kernel);
}

static bool bears_on_arguments(const struct ht_roles *roles)
{
    return roles->of[HT_ROLE_KERNEL_LAUNCHES].count || roles->of[HT_ROLE_KERNEL_SETS].count;
}

static void finish(void *state)
{
    ht_withdraw_if_damaged(state, &rule);
    ht_stand_down_if_lacking(state, &rule, bears_on_arguments);
}

static const struct ht_checker checker = {
    "OpenCL and Level Zero", 30, &rule, 1, ht_start_plainly, step, finish,
};
HT_REGISTER(checkers, checker);
