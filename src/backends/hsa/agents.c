/* The runtime's agents, and the rate of its clock. */
#include "backends/hsa/runtime.h"
#include "capture/device_identity.h"

#include <stdio.h>

#define MOST_AGENTS 256

static struct ht_hsa_agent agents[MOST_AGENTS];
static size_t agent_count;
static uint64_t frequency;

static bool ask(struct hsa_agent_t agent, uint32_t attribute, void *value)
{
    return ht_hsa_real.hsa_agent_get_info(agent, attribute, value) == HSA_STATUS_SUCCESS;
}

void ht_hsa_describe_gpu(struct hsa_agent_t agent, uint32_t number)
{
    static _Atomic bool described[MOST_AGENTS];
    char name[64 + 1] = "", uuid[32] = "", address[32] = "";
    uint32_t domain, location;
    struct ht_device_identity identity = {"hsa", number, name, .address = address,
                                          .masks = {"ROCR_VISIBLE_DEVICES"}};

    if (number >= MOST_AGENTS || atomic_exchange(&described[number], true))
        return;
    if (!ask(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME, name) || !name[0])
        ask(agent, HSA_AGENT_INFO_NAME, name);
    if (ask(agent, HSA_AMD_AGENT_INFO_DOMAIN, &domain) &&
        ask(agent, HSA_AMD_AGENT_INFO_BDFID, &location))
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", domain, location >> 8 & 0xFF,
                 location >> 3 & 0x1F, location & 7);

    /* "GPU-" and 16 digits, or "GPU-XX". HIP takes the digits for its UUID's bytes, so we do. */
    if (ask(agent, HSA_AMD_AGENT_INFO_UUID, uuid) && strlen(uuid) == 4 + sizeof identity.uuid)
        memcpy(identity.uuid, uuid + 4, sizeof identity.uuid);
    ht_device_describe(&identity);
}

static hsa_status_t add_agent(struct hsa_agent_t handle, void *gpus)
{
    struct ht_hsa_agent *agent = &agents[agent_count];
    hsa_device_type_t type;
    char name[64 + 1] = "";

    if (agent_count == MOST_AGENTS || !ask(handle, HSA_AGENT_INFO_DEVICE, &type))
        return HSA_STATUS_ERROR;
    *agent = (struct ht_hsa_agent){.handle = handle, .is_gpu = type == HSA_DEVICE_TYPE_GPU};
    agent_count++;
    if (agent->is_gpu) {
        agent->number = (*(uint32_t *)gpus)++;
        if (!ask(handle, HSA_AMD_AGENT_INFO_DRIVER_UID, &agent->driver_id))
            agent->driver_id = 0;
        ask(handle, HSA_AGENT_INFO_NAME, name);
        ht_hsa_describe_gpu(handle, agent->number);
        ht_hsa_emit_device_name(agent->number, handle.handle, name);
    }
    return HSA_STATUS_SUCCESS;
}

hsa_status_t ht_hsa_agents_load(void)
{
    hsa_status_t status =
        ht_hsa_real.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency);

    agent_count = 0;
    if (status || !frequency)
        return status ? status : HSA_STATUS_ERROR;
    return ht_hsa_real.hsa_iterate_agents((uintptr_t)add_agent, &(uint32_t){0});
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
