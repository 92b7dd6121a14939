/* Merging the hosts' answers. */
#include "inspect/stacks/stacks.h"
#include "launch/requests.h"
#include "util/report.h"

#define PATIENCE (20 * HT_SECOND)
#define MAX_DEPTH 8192

static const struct ht_service service = {"stacks", ht_stacks_answer};
HT_REGISTER(services, service);

struct gathering {
    struct ht_stacks *stacks;
    struct ht_map problems, pids;

    /* The thread whose frames are being read. */
    struct ht_stacks_node *node;
    int32_t pid, rank;
    size_t depth;
};

static void count_thread(const struct gathering *gathering, struct ht_stacks_node *node)
{
    node->threads++;
    if (gathering->rank >= 0)
        ht_ranks_add(&node->ranks, gathering->rank);
    else
        ht_ranks_add(&node->pids, gathering->pid);
}

static void descend(struct gathering *gathering, const char *function, const char *file, int line,
                    bool is_python)
{
    struct ht_stacks *stacks = gathering->stacks;
    struct ht_stacks_node *parent = gathering->node;

    function = ht_map_intern(&stacks->texts, function, strlen(function));
    file = ht_map_intern(&stacks->texts, file, strlen(file));

    /* Code with no symbol is one frame for each stay in its binary. */
    if ((function == parent->function && function[0] == '[' && !line) ||
        gathering->depth++ > MAX_DEPTH)
        return;

    uintptr_t key[] = {(uintptr_t)parent, (uintptr_t)function, (uintptr_t)file, (unsigned)line};
    struct ht_stacks_node *node = ht_dict_add(&stacks->nodes, key, sizeof key, sizeof *node);
    if (!node->threads) {
        *node = (struct ht_stacks_node){function, file, line, .is_python = is_python};
        HT_PUSH(parent->children, node);
    }
    count_thread(gathering, gathering->node = node);
}

/* Many hosts have the same problem, and it is said once. */
static void take_problem(struct gathering *gathering, const char *host, const char *text)
{
    size_t known = gathering->problems.keys.count;

    gathering->stacks->complete = false;
    if (ht_map_add(&gathering->problems, text, strlen(text)) == known)
        ht_report("on %s, %s", host, text);
}

/* Returns the next. */
static const char *take_record(struct gathering *gathering, const struct ht_answer *answer,
                               const char *record)
{
    const char *next = record + strlen(record) + 1;
    char *rest = (char *)record + (record[0] != '\0');
    int first = (int)strtol(rest, &rest, 10), second = (int)strtol(rest, &rest, 10);

    rest += *rest == ' ';
    if (record[0] == 'P') {
        take_problem(gathering, answer->host, record + 1);
    } else if (record[0] == 'T') {
        gathering->pid = first;
        gathering->rank = second;
        gathering->depth = 0;
        ht_map_add(&gathering->pids, &first, sizeof first);
        count_thread(gathering, gathering->node = &gathering->stacks->root);
        descend(gathering, rest, "", 0, false);
    } else if (record[0] == 'F' && gathering->node && next < answer->text + answer->size) {
        descend(gathering, rest, next, second, first);
        next += strlen(next) + 1;
    } else if (record[0] == 'E' && gathering->node) {
        ++*(first ? &gathering->node->waiting : &gathering->node->running);
    }
    return next;
}

static void take_answer(const struct ht_answer *answer, void *context)
{
    struct gathering *gathering = context;
    struct ht_stacks *stacks = gathering->stacks;

    if (answer->state == HT_HOST_SILENT) {
        ht_report("%s does not answer: it is down, or runs no hetrace launcher", answer->host);
        stacks->complete = false;
    }
    if (answer->state != HT_HOST_ANSWERED)
        return;
    for (const char *record = answer->text; record < answer->text + answer->size;)
        record = take_record(gathering, answer, record);
    stacks->hosts++;
    stacks->processes += gathering->pids.keys.count;
    ht_map_free(&gathering->pids);
}

static int compare_branches(const void *left, const void *right)
{
    const struct ht_stacks_node *a = *(void *const *)left, *b = *(void *const *)right;
    int order = HT_ORDER(a->ranks.count ? a->ranks.items->first : INT32_MAX,
                         b->ranks.count ? b->ranks.items->first : INT32_MAX);

    /* That puts a main thread, which starts at _start, before those that start at clone. */
    order = order ? order : strcmp(a->function, b->function);
    return order ? order : HT_ORDER(a->line, b->line);
}

bool ht_stacks_gather(struct ht_stacks *stacks, const char *trace)
{
    struct gathering gathering = {.stacks = stacks};

    stacks->complete = true;

    bool ok = ht_request(trace, &service, "", PATIENCE, take_answer, &gathering);
    HT_SORT(stacks->root.children, compare_branches);
    HT_EACH (node, stacks->nodes.values)
        HT_SORT(((struct ht_stacks_node *)*node)->children, compare_branches);
    ht_map_free(&gathering.problems);
    return ok;
}

static void free_node(struct ht_stacks_node *node)
{
    free(node->ranks.items);
    free(node->pids.items);
    free(node->children.items);
}

void ht_stacks_free(struct ht_stacks *stacks)
{
    free_node(&stacks->root);
    HT_EACH (node, stacks->nodes.values)
        free_node(*node);
    ht_dict_free(&stacks->nodes);
    ht_map_free(&stacks->texts);
}
