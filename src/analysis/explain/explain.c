/* Running every explainer over one pass of a trace. */
#include "analysis/explain/explainer.h"

HT_REGISTRY(explainers);

struct running {
    const struct ht_explainer *explainer;
    void *state;
};

static int by_place(const void *left, const void *right)
{
    const struct running *a = left, *b = right;

    return HT_ORDER(a->explainer->place, b->explainer->place);
}

/* Otherwise they keep their order, in which a cause comes before its effects. */
static void put_errors_first(struct ht_findings *findings)
{
    __typeof__(findings->list) sorted = {0};

    for (enum ht_severity severity = 0; severity <= HT_SEVERITY_NOTE; severity++) {
        HT_EACH (finding, findings->list) {
            if ((*finding)->rule->severity == severity)
                HT_PUSH(sorted, *finding);
        }
    }
    free(findings->list.items);
    findings->list = sorted;
}

void ht_explain(struct ht_explanation *explanation, struct ht_trace *trace)
{
    HT_VECTOR(struct running) running = {0};
    const struct ht_explainer *explainer;

    *explanation = (struct ht_explanation){0};
    ht_steps_open(&explanation->steps, trace);
    HT_EACH_REGISTERED (explainer, explainers) {
        void *state = explainer->start(explanation);

        if (state)
            HT_PUSH(running, (struct running){explainer, state});
    }
    HT_SORT(running, by_place);
    for (const struct ht_step *step; (step = ht_steps_next(&explanation->steps));) {
        explanation->calls += step->record->class->kind == HT_EVENT_ENTRY;
        ht_objects_step(&explanation->objects, step);
        ht_kernels_step(&explanation->kernels, &explanation->objects, step);
        HT_EACH (each, running)
            each->explainer->step(each->state, step);
    }
    ht_trace_conclude(trace);
    explanation->complete = !trace->problems;
    HT_EACH (each, running)
        each->explainer->finish(each->state);
    HT_EACH (each, running) {
        if (each->explainer->afterword)
            each->explainer->afterword(each->state);
    }
    put_errors_first(&explanation->findings);
    free(running.items);
}

void ht_explanation_free(struct ht_explanation *explanation)
{
    HT_EACH (death, explanation->deaths)
        free(*death);
    free(explanation->deaths.items);
    HT_EACH (text, explanation->unseen)
        free(*text);
    free(explanation->unseen.items);
    free(explanation->first_handled);
    free(explanation->streamless);
    ht_lifetimes_free(&explanation->lifetimes);
    ht_dict_free(&explanation->python_frames);
    ht_map_free(&explanation->texts);
    free(explanation->strangers.items);
    ht_kernels_free(&explanation->kernels);
    ht_objects_free(&explanation->objects);
    ht_findings_free(&explanation->findings);
    ht_steps_close(&explanation->steps);
}

void ht_explanation_set_death(struct ht_explanation *explanation,
                              const struct ht_traced_process *process, const char *how)
{
    while (explanation->deaths.count <= process->index)
        HT_PUSH(explanation->deaths, NULL);
    free(explanation->deaths.items[process->index]);
    explanation->deaths.items[process->index] = ht_copy_text(how, strlen(how));
}

const char *ht_explanation_death(const struct ht_explanation *explanation,
                                 const struct ht_traced_process *process)
{
    return process->index < explanation->deaths.count ? explanation->deaths.items[process->index]
                                                      : NULL;
}
