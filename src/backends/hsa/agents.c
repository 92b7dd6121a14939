/* The runtime's agents, and the rate of its clock. */
#include "backends/hsa/runtime.h"

static struct ht_hsa_agent agents[256];
static size_t agent_count;
static uint64_t frequency;

static hsa_status_t add_agent(struct hsa_agent_t handle, void *gpus)
{
    struct ht_hsa_agent *agent = &agents[agent_count];
    hsa_device_type_t type;
    char name[64 + 1] = "";

    if (agent_count == HT_COUNT(agents) ||
        ht_hsa_real.hsa_agent_get_info(handle, HSA_AGENT_INFO_DEVICE, &type))
        return HSA_STATUS_ERROR;
    *agent = (struct ht_hsa_agent){.handle = handle, .is_gpu = type == HSA_DEVICE_TYPE_GPU};
    agent_count++;
    if (agent->is_gpu) {
        agent->number = (*(uint32_t *)gpus)++;
        if (ht_hsa_real.hsa_agent_get_info(handle, HSA_AMD_AGENT_INFO_DRIVER_UID,
                                           &agent->driver_id))
            agent->driver_id = 0;
        ht_hsa_real.hsa_agent_get_info(handle, HSA_AGENT_INFO_NAME, name);
        ht_hsa_emit_device_name(agent->number, handle.handle, name);
    }
    return HSA_STATUS_SUCCESS;
}

bool ht_hsa_agents_load(void)
{
    uint32_t gpus = 0;

    agent_count = 0;
    return !ht_hsa_real.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency) &&
           frequency && !ht_hsa_real.hsa_iterate_agents((uintptr_t)add_agent, &gpus);
}

struct ht_hsa_agent *ht_hsa_agents(size_t *count)
{
    *count = agent_count;
    return agents;
}

struct ht_hsa_agent *ht_hsa_agent_find(struct hsa_agent_t handle)
{
    for (size_t i = 0; i < agent_count; i++) {
        if (agents[i].handle.handle == handle.handle)
            return &agents[i];
    }
    return NULL;
}

uint64_t ht_hsa_ns(uint64_t ticks)
{
    return ticks / frequency * HT_SECOND + ticks % frequency * HT_SECOND / frequency;
}
