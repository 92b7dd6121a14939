/* Packets and metadata for a built trace. Its clock counts nanoseconds from the epoch. */
#include "reader/builder.h"

#include "util/report.h"

#include <ctype.h>

#define PACKET_SIZE ((size_t)64 << 10)
#define MAX_HELD ((size_t)32 << 20)
#define FAR_REACH (UINT64_C(1) << 48)

static void check(struct ht_builder *builder, const char *path, int error)
{
    if (error && !builder->failed)
        ht_report("cannot write %s: %s", path, strerror(-error));
    builder->failed |= error != 0;
}

void ht_builder_open(struct ht_builder *builder, const char *folder)
{
    *builder = (struct ht_builder){.folder = ht_format("%s", folder)};
}

struct ht_built_host *ht_builder_host(struct ht_builder *builder, const char *name)
{
    struct ht_built_host *host = ht_dict_add(&builder->hosts, name, strlen(name), sizeof *host);

    if (host->name)
        return host;
    host->name = ht_format("%.*s", HT_HOST_NAME_SIZE - 1, name[0] ? name : "host");
    for (char *c = host->name; *c; c++) {
        if (*c & 0x80 || !(isalnum(*c) || (c > host->name && strchr(".-", *c))))
            *c = '_';
    }
    host->first_ns = UINT64_MAX;
    host->folder = ht_format("%s/%s", builder->folder, host->name);
    if (ht_exists(host->folder)) {
        free(host->folder);
        host->folder =
            ht_format("%s/%s+%zu", builder->folder, host->name, builder->hosts.values.count);
    }
    check(builder, host->folder, ht_mkdir(host->folder));
    return host;
}

struct ht_built_process *ht_builder_process(struct ht_builder *builder, struct ht_built_host *host,
                                            int32_t pid, int32_t rank)
{
    struct ht_built_process *process = ht_zalloc(sizeof *process);

    *process = (struct ht_built_process){host, ++host->processes, pid, rank};
    HT_PUSH(builder->processes, process);
    return process;
}

struct ht_built_thread *ht_builder_thread(struct ht_builder *builder,
                                          struct ht_built_process *process, int32_t tid)
{
    struct ht_built_thread *thread = ht_zalloc(sizeof *thread);

    *thread = (struct ht_built_thread){builder, process, tid, .stream = ++process->host->streams};
    HT_PUSH(builder->threads, thread);
    return thread;
}

void ht_builder_flush(struct ht_built_thread *thread)
{
    struct ht_packet *packet = thread->packet;

    if (!packet)
        return;

    const char *folder = thread->process->host->folder;
    ht_packet_seal(packet, (uint32_t)thread->size,
                   (uint32_t)(thread->events - packet->first_event));
    if (!thread->builder->failed)
        check(thread->builder, folder, ht_packet_write(folder, packet, thread->place));
    thread->place = ht_place_after(thread->place, (uint32_t)thread->size);
    thread->builder->held -= thread->capacity;
    thread->packet = NULL;
    thread->size = thread->capacity = 0;
    free(packet);
}

static void append(struct ht_built_thread *thread, const void *bytes, size_t size)
{
    if (!thread->packet || thread->size + size > thread->capacity) {
        size_t capacity = HT_MAX(thread->size + size, 2 * thread->capacity);

        thread->builder->held += capacity - thread->capacity;
        thread->packet = ht_resize(thread->packet, thread->capacity = capacity);
    }
    memcpy((uint8_t *)thread->packet + thread->size, bytes, size);
    thread->size += size;
}

static void open_packet(struct ht_built_thread *thread, uint64_t time_ns)
{
    const struct ht_built_process *process = thread->process;
    struct ht_packet header = {
        .magic = HT_PACKET_MAGIC,
        .stream = thread->stream,
        .begin_ticks = time_ns,
        .sequence = thread->sequence++,
        .discarded = thread->discarded,
        .first_event = thread->events,
        .clock = {time_ns, time_ns - process->host->boot_ns, time_ns},
        .process = process->number,
        .pid = process->pid,
        .tid = thread->tid,
        .rank = process->rank,
    };

    ht_builder_flush(thread);
    append(thread, &header, sizeof header);
    thread->last_ns = time_ns;
    thread->loss_unwritten = false;
}

/* Site 0 is never given a meaning, and so stands for an unknown caller. */
static uint16_t site_of(struct ht_built_thread *thread, const struct ht_built_event *event)
{
    if (!event->caller)
        return event->site;
    if (thread->sites.keys.count == HT_SITE_UNSELECTED - 1)
        ht_map_free(&thread->sites);

    size_t known = thread->sites.keys.count;
    size_t site = ht_map_add(&thread->sites, &event->caller, sizeof event->caller) + 1;
    if (site > known) {
        struct ht_value values[] = {HT_INTEGER("site", site), HT_INTEGER("address", event->caller)};
        const struct ht_event_class *class =
            ht_classes_find(&thread->builder->classes, "hetrace:site");

        ht_builder_add(thread, &(struct ht_built_event){class, event->time_ns, values,
                                                        .value_count = HT_COUNT(values)});
    }
    return (uint16_t)site;
}

/* Readers count from a host's first moment, and device work begins before its event. */
static void note_start(struct ht_built_host *host, const struct ht_built_event *event,
                       const uint8_t *fields)
{
    const struct ht_field *field = event->class->begin;
    uint64_t begin = 0;

    if (field)
        memcpy(&begin, fields + field->offset, field->type->size);
    host->first_ns = HT_MIN(host->first_ns, field ? HT_MIN(begin, event->time_ns) : event->time_ns);
}

uint64_t ht_builder_add_packed(struct ht_built_thread *thread, const struct ht_built_event *event,
                               const void *fields, size_t size)
{
    struct ht_builder *builder = thread->builder;
    const struct ht_event_class *class = event->class;
    uint16_t site = class->site_size ? site_of(thread, event) : 0;
    uint64_t time_ns = HT_MAX(event->time_ns, thread->last_ns);

    if (size > HT_PACKET_MAX - PACKET_SIZE) {
        ht_builder_lose(thread, 1);
        return 0;
    }
    if (builder->held > MAX_HELD) {
        HT_EACH (each, builder->threads)
            ht_builder_flush(*each);
    }
    if (!thread->packet || thread->size + size > PACKET_SIZE ||
        thread->packet->rank != thread->process->rank || time_ns - thread->last_ns >= FAR_REACH)
        open_packet(thread, time_ns);

    bool far = time_ns - thread->last_ns > UINT16_MAX;
    uint64_t header = time_ns << 16 | (uint64_t) class->id << 1 | far;
    site |= event->unselected ? HT_SITE_UNSELECTED : 0;
    append(thread, &header, far ? HT_EVENT_FAR_SIZE : HT_EVENT_NEAR_SIZE);
    append(thread, &site, class->site_size);
    append(thread, fields, size);
    note_start(thread->process->host, event, fields);
    builder->delayed += time_ns != event->time_ns;
    thread->last_ns = time_ns;
    return (uint64_t)thread->stream << HT_CORRELATION_SHIFT | thread->events++;
}

uint64_t ht_builder_add(struct ht_built_thread *thread, const struct ht_built_event *event)
{
    size_t size;
    uint8_t *fields = ht_values_pack(event->class, event->values, event->value_count, &size);
    uint64_t number = ht_builder_add_packed(thread, event, fields, size);

    free(fields);
    return number;
}

void ht_builder_lose(struct ht_built_thread *thread, uint64_t events)
{
    ht_builder_flush(thread);
    thread->discarded += events;
    thread->loss_unwritten = true;
}

static void finish_host(struct ht_builder *builder, struct ht_built_host *host, const char *blocks)
{
    uint64_t first = host->first_ns == UINT64_MAX ? 0 : host->first_ns;
    struct ht_clock_sample origin = {first, first - host->boot_ns, first};
    struct ht_session_page page = host->page ? *host->page : (struct ht_session_page){0};
    char preamble[4096], path[PATH_MAX];
    size_t size = ht_metadata_preamble(preamble, sizeof preamble, host->name, HT_SECOND, &origin);

    page.magic = HT_SESSION_MAGIC;
    page.frequency = HT_SECOND;
    page.origin = origin;
    page.finished = 1;
    page.was_stopped |= host->was_stopped;
    page.trimmed |= host->trimmed;
    ht_path(path, "%s/metadata", host->folder);
    check(builder, path, ht_write_file(path, preamble, size, 0));
    check(builder, path, ht_write_file(path, blocks, strlen(blocks), size));
    ht_path(path, "%s/" HT_SESSION_FILE, host->folder);
    if (host->page || host->was_stopped || host->trimmed)
        check(builder, path, ht_write_file(path, &page, sizeof page, 0));
    free(host->name);
    free(host->folder);
}

bool ht_builder_finish(struct ht_builder *builder)
{
    struct ht_out blocks;

    ht_out_open(&blocks, HT_OUT_MEMORY);
    HT_EACH (text, builder->classes.texts)
        ht_out_text(&blocks, *text);
    ht_out_flush(&blocks);
    HT_EACH (thread, builder->threads) {
        /* Only a packet's header can hold the count. */
        if ((*thread)->loss_unwritten)
            open_packet(*thread, (*thread)->last_ns);
        ht_builder_flush(*thread);
        ht_map_free(&(*thread)->sites);
        free(*thread);
    }
    HT_EACH (process, builder->processes)
        free(*process);
    HT_EACH (host, builder->hosts.values)
        finish_host(builder, *host, blocks.text ? blocks.text : "");
    free(blocks.text);
    free(builder->threads.items);
    free(builder->processes.items);
    free(builder->folder);
    ht_dict_free(&builder->hosts);
    ht_classes_free(&builder->classes);
    return !builder->failed;
}
