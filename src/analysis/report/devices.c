/*
 * How busy each device was over the run. One that the host's device log lacks is known only by its
 * process's number, so if two processes share it, it is two here.
 */
#include "analysis/report/page.h"

#define MOST_ROWS 32

/* Runtimes report work out of order, but by far less than this. It costs at most 16 MiB a cover. */
#define WINDOW 500000

struct device {
    const struct ht_traced_process *process;
    const struct ht_device *known; /* or NULL */
    bool is_shared;                /* `process` is the first of several */
    const char *api, *name;
    uint64_t number, operations;
    struct ht_cover busy, kernels;
};

struct ht_page_devices {
    const struct ht_steps *steps;
    struct ht_dict devices;
    struct ht_map names;
    uint64_t end_ns;
};

struct ht_page_devices *ht_page_devices_open(const struct ht_steps *steps)
{
    struct ht_page_devices *all = ht_zalloc(sizeof *all);

    all->steps = steps;
    return all;
}

static struct device *device_of(struct ht_page_devices *all, const struct ht_step *step,
                                uint64_t number)
{
    const char *api = step->record->class->api;
    const struct ht_traced_process *process = step->thread->process;
    const struct ht_device *known = ht_device_find(process->host, process->number, api, number);
    uint64_t key[] = {process->index, (uintptr_t)api, number};
    struct device *device = known
                                ? ht_dict_add(&all->devices, &known, sizeof(void *), sizeof *device)
                                : ht_dict_add(&all->devices, key, sizeof key, sizeof *device);

    if (!device->operations)
        *device = (struct device){process, known,        false,
                                  api,     device->name, .number = known ? known->number : number};
    device->is_shared |= device->process != process;
    return device;
}

static void add_work(struct ht_page_devices *all, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;
    struct device *device =
        device_of(all, step, class->device ? ht_record_integer(step->record, class->device) : 0);
    uint64_t start = all->steps->trace->start_ns, begin = HT_MAX(step->begin_ns, start);
    struct ht_stretch stretch = {begin - start, HT_MAX(step->end_ns, begin) - start};

    device->operations++;
    ht_cover_add(&device->busy, stretch, WINDOW);
    if (class->call_class == HT_CLASS_LAUNCH)
        ht_cover_add(&device->kernels, stretch, WINDOW);
    all->end_ns = HT_MAX(all->end_ns, start + stretch.end);
}

void ht_page_devices_step(struct ht_page_devices *all, const struct ht_step *step)
{
    const struct ht_record *record = step->record;

    if (record->class->kind == HT_EVENT_DEVICE) {
        add_work(all, step);
    } else if (record->class->kind == HT_EVENT_INSTANT &&
               strcmp(record->class->name, "device_name") == 0) {
        size_t length;
        const char *name = ht_record_text(record, "name", &length);

        device_of(all, step, ht_record_number(record, "device"))->name =
            ht_map_intern(&all->names, name, length);
    }
}

uint64_t ht_page_devices_end(const struct ht_page_devices *all)
{
    return all->end_ns;
}

static int compare_devices(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;
    int order = HT_ORDER(!a->operations, !b->operations);

    order = order ? order : HT_ORDER((uint32_t)a->process->rank, (uint32_t)b->process->rank);
    order = order ? order : HT_ORDER(a->process->index, b->process->index);
    order = order ? order : strcmp(a->api, b->api);
    return order ? order : HT_ORDER(a->number, b->number);
}

static void write_device(struct ht_page *page, const char *key, const struct device *device)
{
    const struct ht_traced_process *process = device->process;
    char *label = ht_device_label(device->known);

    ht_page_begin(page, key, '{');
    if (process->rank >= 0)
        ht_page_number(page, "rank", (uint64_t)process->rank);
    ht_page_number(page, "pid", (uint32_t)process->pid);
    ht_page_text(page, "host", process->host->preamble.hostname, HT_PAGE_LABEL);
    ht_page_text(page, "api", device->api, HT_PAGE_LABEL);
    ht_page_number(page, "number", device->number);
    if (label || device->name)
        ht_page_text(page, "name", label ? label : device->name, HT_PAGE_LABEL);
    if (device->is_shared)
        ht_page_number(page, "shared", 1);
    free(label);
    ht_page_end(page, '}');
}

/* The mean of some devices, whose series it frees. */
static void write_row(struct ht_page *page, struct device *const *devices, size_t count)
{
    struct ht_series busy = {0}, kernels = {0};
    uint64_t operations = 0, late = 0;

    for (size_t i = 0; i < count; i++) {
        ht_cover_finish(&devices[i]->busy);
        ht_cover_finish(&devices[i]->kernels);
        ht_series_take(&busy, &devices[i]->busy.series);
        ht_series_take(&kernels, &devices[i]->kernels.series);
        operations += devices[i]->operations;
        late += HT_MAX(devices[i]->busy.late, devices[i]->kernels.late);
    }
    ht_page_begin(page, NULL, '{');
    write_device(page, "first", devices[0]);
    if (count > 1)
        write_device(page, "last", devices[count - 1]);
    ht_page_number(page, "count", count);
    ht_page_number(page, "operations", operations);
    ht_page_number(page, "late", late);
    ht_page_number(page, "busy_ns", busy.total / count);
    ht_page_number(page, "kernel_ns", kernels.total / count);
    ht_page_series(page, "busy", &busy, count);
    ht_page_series(page, "kernels", &kernels, count);
    ht_page_end(page, '}');
    free(busy.bins);
    free(kernels.bins);
}

void ht_page_add_devices(struct ht_page *page, struct ht_page_devices *all)
{
    struct device *const *sorted = (void *)all->devices.values.items;
    size_t count = 0;

    HT_SORT(all->devices.values, compare_devices);
    while (count < all->devices.values.count && sorted[count]->operations)
        count++;
    ht_page_begin(page, "devices", '[');
    for (size_t i = 0, each = (count + MOST_ROWS - 1) / MOST_ROWS; i < count; i += each)
        write_row(page, sorted + i, HT_MIN(each, count - i));
    ht_page_end(page, ']');
    ht_dict_free(&all->devices);
    ht_map_free(&all->names);
    free(all);
}
