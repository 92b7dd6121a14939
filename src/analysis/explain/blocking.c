/* Sorting functions by how they can hold a thread up. */
#include "analysis/explain/blocking.h"

static enum ht_blocking of_openmp(const struct ht_event_class *class)
{
    if (class->call_class == HT_CLASS_WAIT)
        return strcmp(class->name, "implicit_barrier") == 0 ? HT_BLOCKING_JOIN : HT_BLOCKING_HOST;
    return class->causes_device_work ? HT_BLOCKING_DEVICE : HT_BLOCKING_REGION;
}

enum ht_blocking ht_blocking_of(const struct ht_event_class *class)
{
    if (class->call_class == HT_CLASS_POLL)
        return HT_BLOCKING_POLL;
    if (class->python_role || strcmp(class->api, "marker") == 0)
        return HT_BLOCKING_REGION;
    if (strcmp(class->api, "openmp") == 0)
        return of_openmp(class);

    /* Starting MPI is mostly work, and much of it on a busy host. */
    if (ht_class_has_role(class, "mpi", "init") || ht_class_has_role(class, "mpi", "session"))
        return HT_BLOCKING_NO;

    bool is_plain = class->call_class == HT_CLASS_OTHER;
    if (strcmp(class->api, "mpi") == 0)
        return !is_plain || ht_class_has_role(class, "mpi", NULL) ||
                       ht_class_has_role(class, "window", NULL)
                   ? HT_BLOCKING_HOST
                   : HT_BLOCKING_NO;
    if (strcmp(class->api, "nccl") == 0 || strcmp(class->api, "rccl") == 0)
        is_plain &= !class->is_bookkeeping;
    return is_plain && !ht_class_has_role(class, "waits.all", NULL) ? HT_BLOCKING_NO
                                                                    : HT_BLOCKING_DEVICE;
}

bool ht_class_is_polling(const struct ht_event_class *class)
{
    return class->is_own && strcmp(class->name, "polling") == 0;
}

bool ht_class_is_news(const struct ht_event_class *class)
{
    return class->correlation || (!class->is_own && ht_class_has_role(class, "mpi", NULL));
}
