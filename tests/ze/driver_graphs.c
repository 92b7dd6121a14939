/*
 * The stand-in's graphs, after level_zero/experimental/source/graph/graph.h, captureCommand. The
 * two spellings differ only in the order of their last arguments.
 */
#include "driver.h"

#define UNJOINED_FORKS ((ze_result_t)0x78000029)

/* A graph's `closed` says that its capture is over, and `count` how many lists have yet to join. */
static struct object *open_graph(const struct object *object)
{
    return object && object->graph && !object->graph->closed ? object->graph : NULL;
}

bool graph_capture(struct object *list, const struct command *command)
{
    struct object *graph = open_graph(list), *awaited = open_graph(command->wait);

    if (!graph && awaited) {
        graph = list->graph = awaited;
        graph->count++;
    } else if (awaited && graph->parent == list) {
        graph->count--;
    }
    if (graph && command->signal)
        command->signal->graph = graph;
    if (graph)
        commands_add(&graph->recorded, command);
    return graph;
}

/* Graphs are never destroyed here, so they belong to nothing. */
static ze_result_t begin(ze_command_list_handle_t handle, const void *next)
{
    ENTER;
    struct object *list = as(LIST, handle);

    require(list->immediate && !next, "only an immediate list is captured");
    list->graph = create(GRAPH, NULL);
    list->graph->parent = list;
    return ZE_RESULT_SUCCESS;
}

/* The capture is over even when the graph turns out to be invalid. */
static ze_result_t end_ext(ze_command_list_handle_t list, const void *next, void **handle)
{
    ENTER;
    struct object *graph = open_graph(as(LIST, list));

    if (next || !handle)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    graph->closed = true;
    *handle = graph;
    return graph->count ? UNJOINED_FORKS : ZE_RESULT_SUCCESS;
}

static ze_result_t end_exp(ze_command_list_handle_t list, void **handle, const void *next)
{
    return end_ext(list, next, handle);
}

static ze_result_t is_captured_ext(ze_command_list_handle_t list)
{
    ENTER;
    return (ze_result_t)(QUERY_TRUE + !open_graph(as(LIST, list)));
}

static ze_result_t is_captured_exp(ze_command_list_handle_t list)
{
    return (ze_result_t)(is_captured_ext(list) - QUERY_TRUE + QUERY_TRUE_EXP);
}

/* A graph stands for its own executable form. */
static ze_result_t replay(ze_command_list_handle_t list, void *graph, const void *next, EVENTS)
{
    (void)next;
    pthread_mutex_lock(&lock);
    for (const struct command *c = as(GRAPH, graph)->recorded.first; c; c = c->next)
        engine_submit(as(LIST, list), c);
    pthread_mutex_unlock(&lock);
    return append_barrier(list, signal, count, waits);
}

/* For the tests alone. */
ZE_DLLEXPORT size_t count_graph_events(void *graph)
{
    size_t count = 0;

    for (const struct command *c = as(GRAPH, graph)->recorded.first; c; c = c->next)
        count += !!c->signal + !!c->wait + !!c->subject;
    return count;
}

void *graph_extension(const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"zeCommandListBeginGraphCaptureExt", begin},
        {"zeCommandListBeginGraphCaptureExp", begin},
        {"zeCommandListEndGraphCaptureExt", end_ext},
        {"zeCommandListEndGraphCaptureExp", end_exp},
        {"zeCommandListIsGraphCaptureEnabledExt", is_captured_ext},
        {"zeCommandListIsGraphCaptureEnabledExp", is_captured_exp},
        {"zeCommandListAppendGraphExt", replay},
        {"zeCommandListAppendGraphExp", replay},
    };

    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].function;
    }
    return NULL;
}
