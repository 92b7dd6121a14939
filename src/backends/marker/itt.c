/* ITT's collector interface. Each library with ITT linked in asks us to fill its own table. */
#include "backends/marker/marker.h"
#include "capture/table.h"
#include "session/text.h"

#include <pthread.h>

#define LONGEST_EVENT_NAME 255
#define EVENT_DEPTHS 64U

/* __itt_api_info, and __itt_global as far as its list of them. */
struct entry {
    const char *name;
    void **function;
    void *initial, *inert;
    int group;
};

struct global {
    uint8_t magic[8];
    unsigned long version[3];
    long counters[3];
    pthread_mutex_t mutex;
    void *library, *error_handler, *paths;
    struct entry *entries;
};

/* __itt_domain and __itt_string_handle. Programs read their first members. */
struct domain {
    int enabled;
    const char *name;
    void *rest[4];
};

struct string {
    const char *text;
    void *rest[4];
};

struct id {
    uint64_t parts[3];
};

/* By the address of the kept name, and one more for a domain: each is made once. */
static struct ht_table objects;

static void *object_for(const char *kept, size_t size, bool is_domain)
{
    void *object = (void *)ht_table_get(&objects, (uintptr_t)kept + is_domain);

    if (object || !(object = ht_keep(size)))
        return object;
    if (is_domain)
        *(struct domain *)object = (struct domain){.enabled = 1, .name = kept};
    else
        ((struct string *)object)->text = kept;
    ht_table_put(&objects, (uintptr_t)kept + is_domain, (uintptr_t)object);
    return object;
}

static void *create_domain(const char *name)
{
    return name ? object_for(ht_keep_string(name), sizeof(struct domain), true) : NULL;
}

static void *create_string(const char *text)
{
    return text ? object_for(ht_keep_string(text), sizeof(struct string), false) : NULL;
}

static void begin_task(const struct domain *domain, struct id task, struct id parent,
                       const struct string *name)
{
    (void)task, (void)parent;
    ht_marker_push((uintptr_t)domain, __builtin_return_address(0), name ? name->text : NULL,
                   domain ? domain->name : NULL);
}

/* Such a task has a function's address for a name. It too is ended by __itt_task_end. */
static void begin_function_task(const struct domain *domain)
{
    ht_marker_push((uintptr_t)domain, __builtin_return_address(0), "function",
                   domain ? domain->name : NULL);
}

static void end_task(const struct domain *domain)
{
    ht_marker_pop((uintptr_t)domain);
}

static uint64_t overlapped_id(const struct domain *domain, const struct id *task)
{
    return ht_hash((uintptr_t)domain, task, sizeof *task) | HT_MARKER_ITT_TASK;
}

static void begin_overlapped(const struct domain *domain, struct id task, struct id parent,
                             const struct string *name)
{
    (void)parent;
    ht_marker_start(overlapped_id(domain, &task), name ? name->text : NULL,
                    domain ? domain->name : NULL);
}

static void end_overlapped(const struct domain *domain, struct id task)
{
    ht_marker_end(overlapped_id(domain, &task));
}

static void mark(const struct domain *domain, struct id id, const struct string *name)
{
    (void)id;
    ht_marker_mark(__builtin_return_address(0), name ? name->text : NULL,
                   domain ? domain->name : NULL);
}

/* An event's number is its place here, from 1. Programs make a few, as they do domains. */
static struct ht_table event_names, event_numbers;
static _Atomic uint32_t last_event;

/* How many starts of an event are open on a thread, by both their numbers. */
static struct ht_table event_depths;

static int create_event(const char *name, int length)
{
    char copy[LONGEST_EVENT_NAME + 1];

    *ht_put((uint8_t *)copy, ht_peek_string(name, length, LONGEST_EVENT_NAME)) = '\0';

    const char *kept = ht_keep_string(copy);
    uintptr_t event = kept ? ht_table_get(&event_numbers, (uintptr_t)kept) : 0;
    if (kept && !event) {
        event = ++last_event;
        ht_table_put(&event_names, event, (uintptr_t)kept);
        ht_table_put(&event_numbers, (uintptr_t)kept, event);
    }
    return (int)event;
}

static uint64_t event_key(int event)
{
    return (uint64_t)HT_SYS(gettid, 0) << 32 | (uint32_t)event;
}

/* The id of a start. An event that is never ended reuses ids, so that the tables stay small. */
static uint64_t start_id(uint64_t key, uint64_t depth)
{
    return HT_MARKER_ITT | (depth % EVENT_DEPTHS) << 54 | key;
}

static int start_event(int event)
{
    uint64_t key = event_key(event), depth = ht_table_get(&event_depths, key);
    const char *name = event ? (const char *)ht_table_get(&event_names, (uint32_t)event) : NULL;

    if (name && ht_table_put(&event_depths, key, depth + 1))
        ht_marker_start(start_id(key, depth), name, NULL);
    return 0;
}

static int end_event(int event)
{
    uint64_t key = event_key(event), depth = ht_table_get(&event_depths, key);

    if (depth && ht_table_put(&event_depths, key, depth - 1))
        ht_marker_end(start_id(key, depth - 1));
    return 0;
}

void ht_tool___itt_api_init(void *global)
{
    static const struct {
        const char *name;
        void *function;
    } ours[] = {
        {"__itt_domain_create", create_domain},
        {"__itt_string_handle_create", create_string},
        {"__itt_task_begin", begin_task},
        {"__itt_task_begin_fn", begin_function_task},
        {"__itt_task_end", end_task},
        {"__itt_task_begin_overlapped", begin_overlapped},
        {"__itt_task_end_overlapped", end_overlapped},
        {"__itt_marker", mark},
        {"__itt_event_create", create_event},
        {"__itt_event_start", start_event},
        {"__itt_event_end", end_event},
        {"__itt_thread_set_name", ht_marker_name_thread},
        {"__itt_pause", ht_tool_hetrace_stop},
        {"__itt_resume", ht_tool_hetrace_start},
    };

    for (struct entry *entry = ((struct global *)global)->entries; entry->name; entry++) {
        *entry->function = entry->inert;
        for (size_t i = 0; i < HT_COUNT(ours); i++) {
            if (ht_compare(entry->name, ours[i].name) == 0)
                *entry->function = ours[i].function;
        }
    }
}
