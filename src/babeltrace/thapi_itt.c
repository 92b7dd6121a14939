/* THAPI's ITT events, which become marker ranges. Its backends/itt says how they pair. */
#include "babeltrace/thapi.h"

/* An ITT event that has started on a thread. The same event may start again inside it. */
struct start {
    uint64_t id, time_ns;
    const char *name;
};

struct starts {
    HT_VECTOR(struct start) open; /* oldest first */
};

static const char **name_of(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                            uint64_t event)
{
    return ht_thapi_fact(thapi, thread, HT_FACT_EVENT_NAME, event, sizeof(char *));
}

static struct starts *starts_of(struct ht_thapi_thread *thread, uint64_t event)
{
    return ht_dict_add(&thread->itt_starts, &event, sizeof event, sizeof(struct starts));
}

static void start_event(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                        uint64_t event, uint64_t time_ns)
{
    const char *name = *name_of(conversion->thapi, thread, event);
    struct start start = {++conversion->thapi->last_range, time_ns, name ? name : ""};
    struct ht_value values[] = {HT_TEXT("name", start.name), HT_INTEGER("id", start.id)};
    struct starts *starts = starts_of(thread, event);

    ht_thapi_add(conversion, thread, "marker:range_start", time_ns, values, HT_COUNT(values));
    HT_PUSH(starts->open, start);
}

static void add_end(struct ht_conversion *conversion, const struct ht_thapi_thread *thread,
                    const struct start *start, uint64_t time_ns)
{
    struct ht_value values[] = {HT_TEXT("name", start->name), HT_INTEGER("id", start->id),
                                HT_INTEGER("duration_ns", time_ns - start->time_ns)};

    ht_thapi_add(conversion, thread, "marker:range_end", time_ns, values, HT_COUNT(values));
}

bool ht_thapi_take_itt(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                       const struct ht_arrival *arrival, const char *function)
{
    struct ht_thapi *thapi = conversion->thapi;
    const bt_field *payload = arrival->payload;
    uint64_t event = ht_field_number(ht_member(payload, "event"));

    if (strcmp(function, "__itt_task_begin") == 0) {
        const char *task = ht_thapi_text(thapi, ht_member(payload, "name__strA_val"));
        const char *domain = ht_thapi_text(thapi, ht_member(payload, "domain__nameA_val"));
        struct ht_value values[] = {HT_TEXT("name", task), HT_TEXT("domain", domain)};

        ht_thapi_add(conversion, thread, "marker:range_entry", arrival->time_ns, values,
                     HT_COUNT(values));
    } else if (strcmp(function, "__itt_task_end") == 0) {
        ht_thapi_add(conversion, thread, "marker:range_exit", arrival->time_ns, NULL, 0);
    } else if (strcmp(function, "__itt_event_create") == 0) {
        *name_of(thapi, thread, ht_field_number(ht_member(payload, "ittResult"))) =
            ht_thapi_text(thapi, ht_member(payload, "name_val"));
    } else if (strcmp(function, "__itt_event_start") == 0) {
        start_event(conversion, thread, event, arrival->time_ns);
    } else if (strcmp(function, "__itt_event_end") == 0 && starts_of(thread, event)->open.count) {
        struct starts *starts = starts_of(thread, event);

        add_end(conversion, thread, &starts->open.items[--starts->open.count], arrival->time_ns);
    } else {
        return false;
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    return HT_ORDER(((const struct start *)left)->id, ((const struct start *)right)->id);
}

/* An event with no end is a moment. Such ends lie in the past, so they get their own stream. */
void ht_thapi_finish_itt(struct ht_conversion *conversion, struct ht_thapi_thread *thread)
{
    HT_VECTOR(struct start) unended = {0};

    HT_EACH (each, thread->itt_starts.values) {
        struct starts *starts = *each;

        HT_EACH (start, starts->open)
            HT_PUSH(unended, *start);
        free(starts->open.items);
    }
    HT_SORT(unended, compare_starts);
    if (unended.count)
        thread->built =
            ht_builder_thread(&conversion->builder, thread->built->process, thread->built->tid);
    HT_EACH (start, unended)
        add_end(conversion, thread, start, start->time_ns);
    free(unended.items);
    ht_dict_free(&thread->itt_starts);
}
