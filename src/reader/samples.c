/* Following what a sampler's stream says of functions, stacks and threads. */
#include "reader/samples.h"

#include "session/text.h"

/* Numbers are given in order, so one this far ahead of the rest is damage. */
#define MAX_LEAP (1U << 20)
#define MAX_DEPTH 8192

/* What stands for a description that was lost. */
static const struct ht_sampled_function unknown_function = {.name = "[unknown]", .file = ""};

bool ht_trace_has_samples(const struct ht_trace *trace)
{
    HT_EACH (schema, trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if ((*class)->is_own && strcmp((*class)->name, "sample") == 0)
                return true;
        }
    }
    return false;
}

static void *find(const ht_described *table, uint64_t number)
{
    return number && number < table->count ? table->items[number] : NULL;
}

static void *describe(struct ht_samples *samples, ht_described *table, uint64_t number, size_t size)
{
    void *item = ht_zalloc(size);

    HT_PUSH(samples->owned, item);
    if (number < table->count + MAX_LEAP) {
        while (table->count <= number)
            HT_PUSH(*table, NULL);
        table->items[number] = item;
    }
    return item;
}

static const char *text_of(struct ht_samples *samples, const struct ht_record *record,
                           const char *field)
{
    size_t length;
    const char *text = ht_record_text(record, field, &length);

    return ht_map_intern(&samples->texts, text, length);
}

static void add_function(struct ht_samples *samples, const struct ht_record *record)
{
    struct ht_sampled_function *function = describe(
        samples, &samples->functions, ht_record_number(record, "function"), sizeof *function);
    size_t size;
    const char *id = ht_record_text(record, "build_id", &size);

    function->name = text_of(samples, record, "name");
    function->file = text_of(samples, record, "file");
    function->is_python = ht_record_number(record, "python");
    function->build_id_size = HT_MIN(size, sizeof function->build_id);
    memcpy(function->build_id, id, function->build_id_size);

    /* Format 1 gave no name to code that has no symbol. */
    if (!function->name[0]) {
        char *name =
            ht_format(function->file[0] == '[' ? "%s" : "[%s]", ht_base_name(function->file));

        function->name = ht_map_intern(&samples->texts, name, strlen(name));
        free(name);
    }
}

static const struct ht_sampled_stack *add_stack(struct ht_samples *samples, uint64_t number,
                                                const struct ht_sampled_stack *caller,
                                                const struct ht_sampled_function *function,
                                                uint64_t position)
{
    struct ht_sampled_stack *stack = describe(samples, &samples->stacks, number, sizeof *stack);

    if (caller && caller->depth == MAX_DEPTH)
        caller = caller->caller;
    *stack = (struct ht_sampled_stack){samples->stack_count++, caller,
                                       function ? function : &unknown_function, position,
                                       caller ? caller->depth + 1 : 1};
    return stack;
}

static const struct ht_sampled_stack *stack_at(struct ht_samples *samples, uint64_t number)
{
    const struct ht_sampled_stack *stack = find(&samples->stacks, number);

    return stack ? stack : add_stack(samples, number, NULL, NULL, 0);
}

static const struct ht_sampled_thread *
add_thread(struct ht_samples *samples, const struct ht_host *host, const struct ht_record *record)
{
    struct ht_sampled_thread *thread =
        describe(samples, &samples->threads, ht_record_number(record, "thread"), sizeof *thread);

    *thread = (struct ht_sampled_thread){
        host,
        (int32_t)ht_record_number(record, "pid"),
        (int32_t)ht_record_number(record, "tid"),
        (int32_t)ht_record_number(record, "rank"),
        text_of(samples, record, "name"),
        text_of(samples, record, "executable"),
        ht_record_number(record, "period_ns"),
        (int32_t)ht_record_number(record, "own_tid"),
    };
    if (thread->own_tid == thread->tid)
        thread->own_tid = 0;
    return thread;
}

bool ht_samples_take(struct ht_samples *samples, const struct ht_cursor *cursor,
                     const struct ht_record *record, struct ht_sample *sample)
{
    const struct ht_host *host = cursor->stream->host;
    const char *name = record->class->is_own ? record->class->name : "";

    if (strcmp(name, "sample") == 0) {
        *sample = (struct ht_sample){
            find(&samples->threads, ht_record_number(record, "thread")),
            stack_at(samples, ht_record_number(record, "stack")),
            ht_record_number(record, "count"),
            ht_host_time(host, record->ticks) - ht_record_number(record, "age_ns"),
            ht_record_number(record, "waiting"),
        };

        /* The loss of its thread's description has been reported, as any loss is. */
        return sample->thread;
    }
    if (strcmp(name, "stack") == 0) {
        uint64_t caller = ht_record_number(record, "caller");

        add_stack(samples, ht_record_number(record, "stack"),
                  caller ? stack_at(samples, caller) : NULL,
                  find(&samples->functions, ht_record_number(record, "function")),
                  ht_record_number(record, "position"));
    } else if (strcmp(name, "function") == 0) {
        add_function(samples, record);
    } else if (strcmp(name, "sampled_thread") == 0) {
        add_thread(samples, host, record);
    }
    return false;
}

const char *ht_source_name(const char *path)
{
    const char *name = ht_base_name(path);

    if (name == path || !ht_starts_with(name, "__"))
        return name;

    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    return slash ? slash + 1 : path;
}

void ht_samples_free(struct ht_samples *samples)
{
    HT_EACH (item, samples->owned)
        free(*item);
    free(samples->owned.items);
    free(samples->functions.items);
    free(samples->stacks.items);
    free(samples->threads.items);
    ht_map_free(&samples->texts);
    *samples = (struct ht_samples){0};
}
