/* Telling which hardware lies behind a device's number, which is only the process's own. */
#ifndef HT_CAPTURE_DEVICE_IDENTITY_H
#define HT_CAPTURE_DEVICE_IDENTITY_H

#include "schema/base.h"

/* What a runtime does not tell is left zero. Nothing here need outlive the call. */
struct ht_device_identity {
    const char *api; /* that of its device events; a string constant */
    uint32_t number; /* their `device` */
    const char *name;
    uint8_t uuid[16];
    const char *address; /* on the PCI bus, as in "0000:3b:00.0" */
    const char *part;    /* of a sub-device: which part it is, in up to 15 characters */

    /* Variables that list the devices which the process sees, the innermost first. */
    const char *masks[2];
};

/* A back end calls this once for each device, before it reports work there. */
void ht_device_describe(const struct ht_device_identity *identity);

#endif
