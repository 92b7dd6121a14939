/* Which hardware each API's devices are, as the back ends have described them. */
#include "buffer/records.h"

/* Never changed or freed once it is listed, so that a query needs no lock. */
struct agent {
    struct agent *older;
    const char *api;
    hetrace_agent_t number;
    hetrace_agent_info_t info;
};

static struct agent *_Atomic newest;

void ht_agents_learn(const struct ht_record *event)
{
    struct agent *agent = ht_zalloc(sizeof *agent);

    agent->api = ht_copy_of_text(event, "api");
    agent->number = (hetrace_agent_t)ht_record_number(event, "device");
    agent->info = (hetrace_agent_info_t){
        .size = sizeof agent->info,
        .name = ht_copy_of_text(event, "name"),
        .uuid = ht_copy_of_text(event, "uuid"),
        .pci_address = ht_copy_of_text(event, "address"),
        .part = ht_copy_of_text(event, "part"),
    };
    agent->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &agent->older, agent)) {
    }
}

HT_EXPORT hetrace_status_t hetrace_agent_describe(const char *api, hetrace_agent_t agent,
                                                  const hetrace_agent_info_t **info)
{
    if (!api || !info)
        return HETRACE_ERROR_INVALID_ARGUMENT;

    /* CUDA's runtime numbers the devices as its driver does, and only the driver describes them. */
    if (strcmp(api, "cudart") == 0)
        api = "cuda";
    for (const struct agent *each = newest; each; each = each->older) {
        if (each->number == agent && strcmp(each->api, api) == 0) {
            *info = &each->info;
            return HETRACE_SUCCESS;
        }
    }
    return HETRACE_ERROR_AGENT_NOT_FOUND;
}
