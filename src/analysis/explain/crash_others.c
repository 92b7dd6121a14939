/* What is said besides the run's failure: stopped processes, handled crashes, and unseen ends. */
#include "analysis/explain/crash.h"

#include "util/table.h"

#define MOST_HANDLED 4

static const struct ht_rule stopped = {"stopped", HT_SEVERITY_ERROR,
                                       "A process is stopped, as by SIGSTOP or Ctrl-Z"};
static const struct ht_rule child_failed = {
    "child-failed", HT_SEVERITY_WARNING,
    "A process that made traced calls crashed, and its parent went on"};

static bool is_stopped(const struct ht_fate *fate)
{
    return fate->lifetime && fate->lifetime->is_stopped && !fate->said_exit && !fate->failure.kind;
}

void ht_crashes_report_stopped(struct ht_crashes *crashes)
{
    struct ht_explanation *explanation = crashes->explanation;
    ht_fates all = {0};

    /* Children first, since a shell's place says less than its command's. */
    for (size_t i = crashes->logged.count; i--;) {
        if (is_stopped(crashes->logged.items[i]))
            HT_PUSH(all, crashes->logged.items[i]);
    }
    if (all.count) {
        char *name = ht_fates_name(all.items, all.count);

        explanation->stopped = ht_findings_add(
            &explanation->findings, &stopped, ht_fate_place(all.items[0]),
            "%s %s stopped, as by SIGSTOP or Ctrl-Z", name, all.count > 1 ? "are" : "is");
        free(name);
    }
    HT_EACH (fate, all) {
        ht_ranks_add(&explanation->stopped->ranks, (*fate)->process->rank);
        ht_explanation_set_death(explanation, (*fate)->process, HT_IS_STOPPED);
        (*fate)->said_exit = true;
    }
    free(all.items);
}

void ht_crashes_report_handled(struct ht_crashes *crashes)
{
    struct ht_explanation *explanation = crashes->explanation;
    size_t warnings = 0, details = 0;

    HT_EACH (each, crashes->logged) {
        const struct ht_fate *fate = *each;

        if (fate->counts || !ht_fate_has_crashed(fate))
            continue;

        char *name = ht_fates_name(each, 1), *how = ht_failure_phrase(fate, true);
        if (fate->last_call_ns && warnings++ < MOST_HANDLED) {
            struct ht_finding *finding = ht_findings_add_apart(
                &explanation->findings, &child_failed, fate->process->index, ht_fate_place(fate),
                "%s %s, and its parent went on", name, how);

            ht_failure_describe(crashes, fate, finding);
        } else if (crashes->leading && details++ < MOST_HANDLED) {
            ht_finding_detail(crashes->leading,
                              (struct ht_moment){.origin = ht_fate_place(fate).origin},
                              "a parent went on after %s %s", name, how);
        } else if (!explanation->handled++) {
            explanation->first_handled = ht_format("%s %s", name, how);
        }
        free(name);
        free(how);
    }
}

/* With no process log, only those that have a stream can speak. Samplers have no number. */
static bool all_said_exit(const struct ht_crashes *crashes)
{
    size_t said = 0;

    HT_EACH (fate, crashes->fates) {
        if ((*fate)->process->number && !(*fate)->said_exit)
            return false;
        said += (*fate)->said_exit;
    }
    return said;
}

void ht_crashes_list_unseen(struct ht_crashes *crashes)
{
    struct ht_explanation *explanation = crashes->explanation;
    ht_fates programs = {0};

    HT_EACH (fate, crashes->logged) {
        if (ht_fate_is_program(crashes, *fate) && !(*fate)->said_exit && !(*fate)->failure.kind)
            HT_PUSH(programs, *fate);
    }
    if (explanation->live) {
        HT_PUSH(explanation->unseen, ht_format("a hang outside any traced call"));
    } else if (programs.count && !explanation->timed_out_ns) {
        char *name = ht_fates_name(programs.items, programs.count);

        HT_PUSH(explanation->unseen, ht_format("how %s ended, as no launcher saw that", name));
        free(name);
    }
    if (explanation->lifetimes.lost)
        HT_PUSH(explanation->unseen,
                ht_format("how some processes ended, as the trace lacks %s entries about them",
                          ht_count(explanation->lifetimes.lost).text));
    else if (!crashes->logged.count && !all_said_exit(crashes))
        HT_PUSH(explanation->unseen,
                ht_format("how the program ended, which this trace does not record"));
    free(programs.items);
}
