/* Describing the events of an imported RPD database, whose arguments are only text. */
#include "compat/rpd/import.h"
#include "session/text.h"

/* Programs may name calls and domains as they please, and a trace has room for only so many. */
#define MOST_CLASSES 8000
#define ANY_API "rpd"
#define ANY_CALL "described"

static bool is_identifier(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return length && length < 128 && !name[length];
}

const char *ht_rpd_api_of(const char *domain, const char *name)
{
    if (!domain[0] || strcmp(domain, "cuda") == 0) {
        if (ht_list_matches("hip[A-Z]* __hip*", name))
            return "hip";
        if (ht_list_matches("cuda[A-Z]* cu[A-Z]*", name))
            return ht_starts_with(name, "cuda") ? "cudart" : "cuda";
        if (ht_starts_with(name, "hsa_"))
            return "hsa";
    }
    return is_identifier(domain) && !ht_list_matches("hetrace marker", domain) ? domain : ANY_API;
}

static const struct ht_event_class **slot_of(struct ht_rpd_classes *classes, const char *api,
                                             const char *name, const char *kind)
{
    char key[PATH_MAX];

    ht_path(key, "%s:%s %s", api, name, kind);
    return ht_dict_add(&classes->made, key, strlen(key), sizeof(void *));
}

static const char *kind_of(struct ht_rpd_classes *classes, const char *api, const char *name,
                           bool causes_work, bool copies)
{
    static const char *const kinds[] = {[HT_CLASS_LAUNCH] = "launch",
                                        [HT_CLASS_TRANSFER] = "transfer",
                                        [HT_CLASS_WAIT] = "wait",
                                        [HT_CLASS_POLL] = "poll",
                                        [HT_CLASS_OTHER] = "other"};
    char full[PATH_MAX];
    const struct ht_event_class *known =
        ht_classes_find(&classes->modelled, ht_path(full, "%s:%s_entry", api, name));

    return known         ? kinds[known->call_class]
           : copies      ? "transfer"
           : causes_work ? "launch"
                         : "other";
}

const struct ht_event_class *ht_rpd_call_class(struct ht_rpd_classes *classes, const char *api,
                                               const char *name, bool causes_work, bool copies)
{
    static const struct ht_field_sketch inputs[] = {{"text", "args", true}, {"text", "name", true}};
    static const struct ht_field_sketch outputs[] = {{"u8", "failed", false},
                                                     {"u64", "bytes", false}};
    bool named = !is_identifier(name) || strcmp(name, ANY_CALL) == 0;
    const struct ht_event_class **class = slot_of(classes, api, named ? ANY_CALL : name, "call");

    if (!*class && classes->classes->described >= MOST_CLASSES) {
        named = true;
        class = slot_of(classes, api = ANY_API, ANY_CALL, "call");
    }
    if (!*class) {
        char *roles =
            named ? ht_format("name=name")
                  : ht_format("class=%s%s", kind_of(classes, api, name, causes_work, copies),
                              causes_work ? "&device=1" : "");

        copies &= !named;
        *class = ht_classes_add_call(
            classes->classes, api, named ? ANY_CALL : name,
            &(struct ht_class_sketch){roles, inputs, 1 + named, NULL},
            &(struct ht_class_sketch){copies ? "status=failed&success=0&bytes=bytes"
                                             : "status=failed&success=0",
                                      outputs, 1 + copies, NULL});
        free(roles);
    }
    return *class;
}

const struct ht_event_class *ht_rpd_work_class(struct ht_rpd_classes *classes, const char *api,
                                               bool copies)
{
#define WORK                                                                                       \
    {"text", "name", true}, {"u64", "begin_ns", false}, {"u64", "end_ns", false},                  \
        {"u64", "correlation_id", false}, {"text", "range", true}, {"u32", "device", false},       \
    {                                                                                              \
        "u64", "queue", false                                                                      \
    }
    static const struct ht_field_sketch transfer[] = {WORK, {"u64", "bytes", false}};
    static const struct ht_field_sketch kernel[] = {
        WORK, {"u64", "grid", true}, {"u64", "block", true}, {"u64", "shared_bytes", false}};
    const char *name = copies ? "transfer" : "kernel";
    const struct ht_event_class **class = slot_of(classes, api, name, "work");

    if (!*class)
        *class = ht_classes_add(
            classes->classes, api, name, HT_EVENT_DEVICE,
            copies ? &(struct ht_class_sketch){"class=transfer", transfer, HT_COUNT(transfer), NULL}
                   : &(struct ht_class_sketch){"class=launch", kernel, HT_COUNT(kernel), NULL});
    return *class;
}

void ht_rpd_classes_free(struct ht_rpd_classes *classes)
{
    ht_classes_free(&classes->modelled);
    ht_dict_free(&classes->made);
}
