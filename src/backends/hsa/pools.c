/* Finding the agent that a pool of memory belongs to. It needs no tool's tables. */
#include "backends/hsa/runtime.h"
#include "capture/tap.h"

struct search {
    uint64_t pool;
    uint32_t gpus; /* passed so far */
    int32_t agent;
};

static hsa_status_t try_pool(struct hsa_amd_memory_pool_t pool, struct search *search)
{
    return pool.handle == search->pool ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static hsa_status_t try_agent(struct hsa_agent_t agent, struct search *search)
{
    hsa_device_type_t type;

    if (ht_hsa_real.hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type))
        return HSA_STATUS_ERROR;
    if (ht_hsa_real.hsa_amd_agent_iterate_memory_pools(agent, (uintptr_t)try_pool, search) !=
        HSA_STATUS_INFO_BREAK) {
        search->gpus += type == HSA_DEVICE_TYPE_GPU;
        return HSA_STATUS_SUCCESS;
    }
    if (type == HSA_DEVICE_TYPE_GPU) {
        ht_hsa_describe_gpu(agent, search->gpus);
        search->agent = (int32_t)search->gpus;
    } else if (type == HSA_DEVICE_TYPE_CPU) {
        search->agent = HT_AGENT_HOST;
    }
    return HSA_STATUS_INFO_BREAK;
}

void ht_hsa_allocated(bool ok, uint64_t pool)
{
    struct search search = {pool, .agent = HT_AGENT_UNKNOWN};

    if (!ok || !ht_taps_want_detail(HT_DETAIL_AGENTS))
        return;
    if (ht_hsa_real.hsa_amd_agent_iterate_memory_pools)
        ht_hsa_real.hsa_iterate_agents((uintptr_t)try_agent, &search);
    ht_taps_allocated(search.agent);
}
