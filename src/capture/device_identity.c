/* Recording which hardware a device is. */
#include "capture/device_identity.h"

#include "generated/core.h"

void ht_device_describe(const struct ht_device_identity *identity)
{
    ht_core_emit_device(identity->api, identity->number, identity->name, "", identity->address,
                        identity->part);
}
