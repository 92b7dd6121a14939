/* Running every checker over one pass of a trace. */
#include "analysis/validate/checkers.h"

struct running {
    const struct ht_checker *checker;
    void *state;
};

static void stand_down_if_foreign(struct ht_validation *validation, const ht_checkers *checkers)
{
    HT_EACH (process, validation->steps.processes) {
        if (!(*process)->is_foreign || !(*process)->number)
            continue;
        HT_EACH (checker, *checkers) {
            for (size_t i = 0; i < (*checker)->rule_count; i++)
                ht_stand_down(validation, &(*checker)->rules[i], *process, HT_MADE_ELSEWHERE);
        }
    }
}

void ht_validate(struct ht_validation *validation, struct ht_trace *trace)
{
    ht_checkers checkers = ht_checkers_list();
    HT_VECTOR(struct running) running = {0};

    *validation = (struct ht_validation){0};
    ht_steps_open(&validation->steps, trace);
    HT_EACH (checker, checkers) {
        void *state = (*checker)->start(validation);

        if (state)
            HT_PUSH(running, (struct running){*checker, state});
    }
    for (const struct ht_step *step; (step = ht_steps_next(&validation->steps));) {
        validation->calls += step->record->class->kind == HT_EVENT_ENTRY;
        ht_objects_step(&validation->objects, step);
        HT_EACH (each, running)
            each->checker->step(each->state, step);
    }
    ht_trace_conclude(trace);
    validation->complete = !trace->problems;
    HT_EACH (each, running)
        each->checker->finish(each->state);
    stand_down_if_foreign(validation, &checkers);
    ht_findings_sort(&validation->findings);
    free(running.items);
    free(checkers.items);
}

void ht_validation_free(struct ht_validation *validation)
{
    ht_stand_downs_free(&validation->stood_down);
    ht_dict_free(&validation->lacks);
    ht_objects_free(&validation->objects);
    ht_findings_free(&validation->findings);
    ht_steps_close(&validation->steps);
}
