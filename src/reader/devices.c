/* Joining the entries of a host's device log into devices, and numbering those. */
#include "reader/devices.h"

#include "util/regular_file.h"

#include <string.h>

/* Each entry is compared with every device. */
#define MOST_DEVICES 1024

struct key {
    uint32_t process, number;
    char api[sizeof((struct ht_device_entry){0}.api)];
};

static struct key key_of(uint32_t process, const char *api, uint64_t number)
{
    struct key key = {process, (uint32_t)number, ""};

    memcpy(key.api, api, strnlen(api, sizeof key.api - 1));
    return key;
}

/*
 * Two APIs may give one GPU different UUIDs, so an address joins them. Within one API, devices with
 * one address and different UUIDs are partitions of a GPU, such as MIG's.
 */
static bool is_same(const struct ht_device_entry *a, const struct ht_device_entry *b)
{
    bool same_api = strcmp(a->api, b->api) == 0, have_uuids = a->uuid[0] && b->uuid[0];

    if (strcmp(a->part, b->part) != 0)
        return false;
    if (a->address[0] && b->address[0] && strcmp(a->address, b->address) != 0)
        return false;
    if (have_uuids && strcmp(a->uuid, b->uuid) == 0)
        return true;
    if (have_uuids && same_api)
        return false;
    if (a->address[0] || b->address[0])
        return strcmp(a->address, b->address) == 0;
    return same_api && strcmp(a->name, b->name) == 0 && (a->part[0] || a->unmasked == b->unmasked);
}

static void take_entry(struct ht_host *host, const struct ht_device_entry *entry)
{
    struct ht_device *device = NULL;

    HT_EACH (each, host->devices.all) {
        if (!device && is_same(&(*each)->identity, entry))
            device = *each;
    }
    if (!device && host->devices.all.count == MOST_DEVICES)
        return;
    if (!device) {
        device = ht_zalloc(sizeof *device);
        device->identity = *entry;
        HT_PUSH(host->devices.all, device);
    }
    if (!device->identity.uuid[0])
        memcpy(device->identity.uuid, entry->uuid, sizeof entry->uuid);
    if (!device->identity.address[0])
        memcpy(device->identity.address, entry->address, sizeof entry->address);

    struct key key = key_of(entry->process, entry->api, entry->number);
    *(void **)ht_dict_add(&host->devices.by_own_number, &key, sizeof key, sizeof(void *)) = device;
}

/* The order in which devices choose numbers. It does not depend on which process came first. */
static int compare_entries(const void *left, const void *right)
{
    const struct ht_device_entry *a = left, *b = right;
    int order = HT_ORDER(!a->process, !b->process);

    order = order ? order : HT_ORDER(!!a->part[0], !!b->part[0]);
    order = order ? order : HT_ORDER(a->unmasked, b->unmasked);
    order = order ? order : HT_ORDER(!a->address[0], !b->address[0]);
    order = order ? order : strverscmp(a->part, b->part);
    order = order ? order : strcmp(a->address, b->address);
    order = order ? order : strcmp(a->uuid, b->uuid);
    return order ? order : strcmp(a->api, b->api);
}

static bool claim(struct ht_host *host, struct ht_device *device, uint32_t number)
{
    void **owner = ht_dict_add(&host->devices.by_number, &number, sizeof number, sizeof *owner);

    if (*owner)
        return false;
    *owner = device;
    device->number = number;
    return true;
}

static void number_between(struct ht_host *host, size_t first, size_t end)
{
    HT_VECTOR(struct ht_device *) refused = {0};

    for (size_t i = first; i < end; i++) {
        struct ht_device *device = host->devices.all.items[i];

        if (!claim(host, device, device->identity.unmasked))
            HT_PUSH(refused, device);
    }
    HT_EACH (device, refused) {
        /* Below a sub-device's number are those of whole devices, which may have done no work. */
        uint32_t next = (*device)->identity.part[0] ? (*device)->identity.unmasked : 0;

        while (!claim(host, *device, next))
            next++;
    }
    free(refused.items);
}

/* The program's whole devices all have their numbers before any sub-device chooses. */
static void number_from(struct ht_host *host, size_t first)
{
    size_t parts = first, end = host->devices.all.count;

    while (parts < end && !host->devices.all.items[parts]->identity.part[0])
        parts++;
    number_between(host, first, parts);
    number_between(host, parts, end);
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

void ht_devices_load(struct ht_host *host)
{
    size_t taken =
        host->session ? HT_MIN(host->session->device_entries, HT_MOST_DEVICE_ENTRIES) : 0;
    char path[PATH_MAX];
    int fd = taken > host->devices.by_own_number.values.count
                 ? ht_open_regular(ht_device_log_path(path, host->folder))
                 : -1;

    if (fd < 0)
        return;

    struct ht_device_entry *entries = ht_zalloc(taken * sizeof *entries);
    long got = ht_read_at(fd, entries, taken * sizeof *entries, 0);
    size_t count = (size_t)HT_MAX(got, 0) / sizeof *entries, known = host->devices.all.count;
    ht_close(fd);
    for (struct ht_device_entry *entry = entries; entry < entries + count; entry++) {
        TERMINATE(entry->api);
        TERMINATE(entry->uuid);
        TERMINATE(entry->address);
        TERMINATE(entry->part);
        TERMINATE(entry->name);
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (const struct ht_device_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->api[0] && !ht_device_find(host, entry->process, entry->api, entry->number))
            take_entry(host, entry);
    }
    number_from(host, known);
    free(entries);
}

void ht_devices_free(struct ht_host *host)
{
    HT_EACH (device, host->devices.all)
        free(*device);
    free(host->devices.all.items);
    ht_dict_free(&host->devices.by_own_number);
    ht_dict_free(&host->devices.by_number);
}

const struct ht_device *ht_device_find(const struct ht_host *host, uint32_t process,
                                       const char *api, uint64_t own_number)
{
    struct key key = key_of(process, api, own_number);
    void **found = ht_dict_find(&host->devices.by_own_number, &key, sizeof key);

    return found ? *found : NULL;
}

const struct ht_device *ht_device_numbered(const struct ht_host *host, uint64_t number)
{
    uint32_t key = (uint32_t)number;
    void **found = key == number ? ht_dict_find(&host->devices.by_number, &key, sizeof key) : NULL;

    return found ? *found : NULL;
}

uint64_t ht_device_number(const struct ht_host *host, uint32_t process, const char *api,
                          uint64_t own_number)
{
    const struct ht_device *device = ht_device_find(host, process, api, own_number);

    return device ? device->number : own_number;
}

char *ht_device_label(const struct ht_device *device)
{
    if (!device)
        return NULL;

    const struct ht_device_entry *it = &device->identity;
    const char *place = it->address[0] ? it->address : it->uuid;
    return ht_format("%s%s%s%s%s", it->name[0] ? it->name : "unnamed", place[0] ? ", " : "", place,
                     it->part[0] ? ", part " : "", it->part);
}
