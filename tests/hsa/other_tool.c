/*
 * A tool of the user's own, which says what it sees. OTHER_TOOL_QUEUES has it make the queues,
 * either `plain` or `intercepting`.
 */
#include "standin.h"

static queue_maker *make_queue;

static hsa_status_t allocated(const struct scratch_event *event)
{
    printf("other tool: %zu bytes of scratch\n", event->size);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                           queue_callback *callback, void *data, uint32_t private_size,
                           uint32_t group_size, hsa_queue_t **queue)
{
    puts("other tool: a queue");
    return make_queue(agent, size, type, callback, data, private_size, group_size, queue);
}

bool OnLoad(struct root_table *root, uint64_t version, uint64_t failures, const char *const *failed)
{
    const char *queues = getenv("OTHER_TOOL_QUEUES");

    (void)version, (void)failures, (void)failed;
    puts("other tool: loaded");
    root->tools->events[1] = allocated;
    if (queues) {
        make_queue = strcmp(queues, "plain") == 0 ? root->core->hsa_queue_create_fn
                                                  : root->amd->hsa_amd_queue_intercept_create_fn;
        root->core->hsa_queue_create_fn = create;
    }
    return true;
}
