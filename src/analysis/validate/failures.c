/* Calls that returned an error. */
#include "analysis/mpi/fields.h"
#include "analysis/validate/calls.h"

/* The name that the metadata gives to the status of a call that was unwound. */
#define HT_UNWOUND_LABEL "HETRACE_UNWOUND"

static const struct ht_rule rule = {"failed-call", HT_SEVERITY_WARNING, "A call returns an error"};

static void step(void *state, const struct ht_step *step)
{
    struct ht_validation *validation = state;
    const struct ht_record *exit = step->record;

    /* What a runtime tries in the course of its own call is no business of the program's. */
    if (!ht_step_returns(step) || !ht_record_failed(exit) ||
        ht_step_is_internal(&validation->objects, step))
        return;

    uint64_t status = ht_record_integer(exit, exit->class->status);
    const char *name = exit->class->codes_fail && !status ? "a null result" : ht_status_name(exit);
    if (name && strcmp(name, HT_UNWOUND_LABEL) == 0)
        ht_findings_add_apart(
            &validation->findings, &rule, status, ht_step_moment(step),
            "%s did not return: an exception, a longjmp or the end of its thread left it",
            step->name);
    else if (name)
        ht_findings_add_apart(&validation->findings, &rule, status, ht_step_moment(step),
                              "%s failed with %s", step->name, name);
    else if (strcmp(exit->class->api, "mpi") == 0 && (name = ht_mpi_error_class(exit)))
        ht_findings_add_apart(&validation->findings, &rule, (uintptr_t)name, ht_step_moment(step),
                              "%s failed with %s (code %lld)", step->name, name, (long long)status);
    else
        ht_findings_add_apart(&validation->findings, &rule, status, ht_step_moment(step),
                              "%s failed with error %lld", step->name, (long long)status);
}

static bool may_fail(const struct ht_roles *roles)
{
    return roles->entry->exit && roles->entry->exit->status && !ht_roles_poll(roles);
}

static void finish(void *state)
{
    ht_stand_down_if_lacking(state, &rule, may_fail);
}

static const struct ht_checker checker = {"Every API",      19,   &rule, 1,
                                          ht_start_plainly, step, finish};
HT_REGISTER(checkers, checker);
