/* Naming a sub-device after the way in which its parent was partitioned. */
#include "backends/opencl/parts.h"

#include "session/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void ht_opencl_part_spell(char text[static 16], const char *prefix,
                          const struct ht_opencl_part *part)
{
    char units[48] = "", whole[96];

    if (part->units)
        snprintf(units, sizeof units, part->units > 1 ? "cu%" PRIu64 "-%" PRIu64 : "cu%" PRIu64,
                 part->first, part->first + part->units - 1);
    snprintf(whole, sizeof whole, "%.16s%s%s%s", prefix, part->region,
             *part->region && *units ? "." : "", units);

    size_t length = strlen(whole);
    if (length < 16)
        memcpy(text, whole, length + 1);
    else
        snprintf(text, 16, "#%08" PRIx32, (uint32_t)ht_hash(0, whole, length));
}

static struct ht_opencl_part range_in(const struct ht_opencl_part *parent, uint64_t first,
                                      uint64_t units)
{
    struct ht_opencl_part part = *parent;

    part.first += first;
    part.units = units;
    return part;
}

/* A part of `parent` that is not known to be a range of its units. */
static struct ht_opencl_part region_in(const struct ht_opencl_part *parent, const char *name)
{
    struct ht_opencl_part part = {0}, inner = {0};
    char outer[16], prefix[20];

    ht_opencl_part_spell(outer, "", parent);
    snprintf(prefix, sizeof prefix, "%s%s", outer, *outer ? "." : "");
    snprintf(inner.region, sizeof inner.region, "%s", name);
    ht_opencl_part_spell(part.region, prefix, &inner);
    return part;
}

static struct ht_opencl_part hashed_in(const struct ht_opencl_part *parent, uint64_t hash)
{
    char name[16];

    snprintf(name, sizeof name, "#%08" PRIx32, (uint32_t)hash);
    return region_in(parent, name);
}

/* The program may list the units in any order. */
static struct ht_opencl_part by_names(const struct ht_opencl_part *parent, const uint64_t *names)
{
    uint64_t least = UINT64_MAX, most = 0, count = 0, hash = 0;

    /* Some headers make the list's end an int, of which only the low half can be relied on. */
    for (; (uint32_t)names[count] != (uint32_t)CL_PARTITION_BY_NAMES_LIST_END_EXT; count++) {
        least = HT_MIN(least, names[count]);
        most = HT_MAX(most, names[count]);

        /* Mixed further, or else lists with equal sums would collide. */
        uint64_t each = ht_hash(0, &names[count], sizeof *names);
        hash += (each ^ each >> 29) * each;
    }
    return most - least + 1 == count ? range_in(parent, least, count) : hashed_in(parent, hash);
}

static struct ht_opencl_part by_domain(const struct ht_opencl_part *parent, const uint64_t *how,
                                       cl_uint index, cl_device_id handle)
{
    static const struct {
        const char *name;
        uint64_t core, extension;
    } domains[] = {
        {"numa", CL_DEVICE_AFFINITY_DOMAIN_NUMA, CL_AFFINITY_DOMAIN_NUMA_EXT},
        {"L4_", CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE, CL_AFFINITY_DOMAIN_L4_CACHE_EXT},
        {"L3_", CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE, CL_AFFINITY_DOMAIN_L3_CACHE_EXT},
        {"L2_", CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE, CL_AFFINITY_DOMAIN_L2_CACHE_EXT},
        {"L1_", CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE, CL_AFFINITY_DOMAIN_L1_CACHE_EXT},
    };
    bool is_core = how[0] == CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;
    uint64_t domain = how[1], chosen[3] = {0};
    const char *kind = "next";
    char name[16];

    if (is_core && domain == CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE &&
        !ht_opencl_real.clGetDeviceInfo(handle, CL_DEVICE_PARTITION_TYPE, sizeof chosen, chosen,
                                        NULL))
        domain = chosen[1];
    for (size_t i = 0; i < HT_COUNT(domains); i++) {
        if (domain == (is_core ? domains[i].core : domains[i].extension))
            kind = domains[i].name;
    }
    snprintf(name, sizeof name, "%.4s%u", kind, index);
    return region_in(parent, name);
}

struct ht_opencl_part ht_opencl_part_of(const struct ht_opencl_part *parent, const uint64_t *how,
                                        cl_uint index, cl_device_id handle)
{
    uint64_t before = 0;

    switch (how[0]) {
    case CL_DEVICE_PARTITION_EQUALLY:
    case CL_DEVICE_PARTITION_EQUALLY_EXT:
        return range_in(parent, index * how[1], how[1]);
    case CL_DEVICE_PARTITION_BY_COUNTS:
    case CL_DEVICE_PARTITION_BY_COUNTS_EXT:
        for (how++; index && *how; index--)
            before += *how++;
        return range_in(parent, before, *how);
    case CL_DEVICE_PARTITION_BY_NAMES_EXT:
        return by_names(parent, how + 1);
    case CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN:
    case CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN_EXT:
        return by_domain(parent, how, index, handle);
    default:
        return hashed_in(parent, ht_hash(index, how, 2 * sizeof *how));
    }
}

struct ht_opencl_part ht_opencl_part_unknown(uint32_t number)
{
    const uint32_t own[] = {(uint32_t)getpid(), number};

    return hashed_in(&(struct ht_opencl_part){0}, ht_hash(0, own, sizeof own));
}
