/* Calls into AMD's own libraries, as far as they go with no device. */
#include "scenario.h"

#include <hip/hip_runtime_api.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

static void hsa(void)
{
    const char *text = NULL;
    hsa_signal_t signal = {0};

    printf("%#x\n", hsa_init());
    printf("%#x\n", hsa_signal_create(3, 0, NULL, &signal));
    printf("%#x\n", hsa_amd_memory_async_copy(NULL, (hsa_agent_t){1}, NULL, (hsa_agent_t){2}, 64, 0,
                                              NULL, (hsa_signal_t){3}));
    printf("%#x\n", hsa_status_string(HSA_STATUS_ERROR_INVALID_AGENT, &text));
    printf("%#x\n", hsa_shut_down());
}

static void hip(void)
{
    int count = 0;

    printf("%d\n", hipGetDeviceCount(&count));
}

MAIN(SCENARIO(hsa), SCENARIO(hip))
