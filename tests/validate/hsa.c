/* Mistakes with HSA. */
#include "twins.h"

#include <hsa/hsa.h>

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)

static void leak(void)
{
    hsa_signal_t signal;

    OK(hsa_init());
    OK(hsa_signal_create(1, 0, NULL, &signal)); /* leak */
    if (RIGHT)
        OK(hsa_signal_destroy(signal));
}

static void stale_signal(void)
{
    hsa_signal_t signal;

    OK(hsa_init());
    OK(hsa_signal_create(1, 0, NULL, &signal));
    if (!RIGHT)
        OK(hsa_signal_destroy(signal));
    hsa_signal_store_screlease(signal, 0); /* stale_signal */
    OK(hsa_signal_destroy(signal));
}

MAIN(SCENARIO(leak), SCENARIO(stale_signal))
