/*
 * The devices of a host. A number in an event is only its process's, so processes that see one
 * device under several numbers, or several devices under one, are joined here by UUID and address.
 */
#ifndef HT_READER_DEVICES_H
#define HT_READER_DEVICES_H

#include "reader/trace.h"
#include "session/device_log.h"

struct ht_device {
    /*
     * Unique on its host. It is the program's own number, traced back through variables such as
     * CUDA_VISIBLE_DEVICES, unless another device has that one.
     */
    uint32_t number;
    struct ht_device_entry identity; /* its first entry, with what later ones add */
};

/* Reads what has been added to the host's device log. Devices already known keep their numbers. */
void ht_devices_load(struct ht_host *host);
void ht_devices_free(struct ht_host *host);

/* These give NULL for a device that the log lacks. Any thread may call them. */
const struct ht_device *ht_device_find(const struct ht_host *host, uint32_t process,
                                       const char *api, uint64_t own_number);
const struct ht_device *ht_device_numbered(const struct ht_host *host, uint64_t number);

/* The host's number for a process's device; or, if the log lacks it, the process's own. */
uint64_t ht_device_number(const struct ht_host *host, uint32_t process, const char *api,
                          uint64_t own_number);

/* Such as "NVIDIA H100, 0000:3b:00.0". The caller frees it. NULL for no device. */
char *ht_device_label(const struct ht_device *device);

#endif
