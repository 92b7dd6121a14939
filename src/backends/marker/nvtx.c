/* NVTX's tool interface. Each library with NVTX compiled in asks us to fill its own tables. */
#include "backends/marker/marker.h"
#include "capture/table.h"

#include <wchar.h>

#define CALLER __builtin_return_address(0)
#define TEXT_SIZE 1024

enum { EXPORT_CALLBACKS = 1 };
enum { MODULE_CORE = 1, MODULE_CUDA = 2, MODULE_CUDART = 4, MODULE_DOMAINS = 5 };
enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

/* nvtxEventAttributes_t. Our handles for domains and registered strings are the strings. */
struct attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

struct callbacks {
    size_t size;
    int (*module_table)(int module, void ****table, unsigned *count);
};

static const char *narrow(const wchar_t *wide, char text[TEXT_SIZE])
{
    uint8_t *at = (uint8_t *)text;

    for (; wide && *wide && at < (uint8_t *)text + TEXT_SIZE - 5; wide++) {
        uint32_t c = (uint32_t)*wide & 0x1FFFFF;
        int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

        *at++ = (uint8_t)(more ? 0xFF80U >> more | c >> 6 * more : c);
        while (more--)
            *at++ = (uint8_t)(0x80 | (c >> 6 * more & 0x3F));
    }
    *at = '\0';
    return text;
}

/* What a call does with its text. `subject` is the domain, or the id of what is being named. */
typedef uintptr_t action(const void *caller, const char *text, uintptr_t subject);

struct wide_call {
    action *act;
    const void *caller;
    const wchar_t *text;
    uintptr_t subject, result;
};

static void narrow_and_act(void *pointer)
{
    struct wide_call *call = pointer;
    char text[TEXT_SIZE];

    call->result = call->act(call->caller, narrow(call->text, text), call->subject);
}

static uintptr_t with_wide(action *act, const void *caller, const wchar_t *text, uintptr_t subject)
{
    struct wide_call call = {act, caller, text, subject, 0};

    ht_on_ample_stack(narrow_and_act, &call);
    return call.result;
}

HT_INLINE uintptr_t with_message(action *act, const void *caller, const struct attributes *given,
                                 const char *domain)
{
    int32_t type = given && given->size >= sizeof *given ? given->message_type : 0;

    if (type == MESSAGE_WIDE)
        return with_wide(act, caller, given->message, (uintptr_t)domain);
    return act(caller, type == MESSAGE_ASCII || type == MESSAGE_REGISTERED ? given->message : NULL,
               (uintptr_t)domain);
}

static uintptr_t mark(const void *caller, const char *name, uintptr_t domain)
{
    ht_marker_mark(caller, name, (const char *)domain);
    return 0;
}

static uintptr_t push(const void *caller, const char *name, uintptr_t domain)
{
    return (uintptr_t)ht_marker_push(ht_nvtx_stack((const char *)domain), caller, name,
                                     (const char *)domain);
}

static uintptr_t start(const void *caller, const char *name, uintptr_t domain)
{
    (void)caller;
    return ht_marker_start(0, name, (const char *)domain);
}

/* Marks, pushes and starts each come in four forms. */
#define FORMS(type, act)                                                                           \
    static type act##_ascii(const char *text)                                                      \
    {                                                                                              \
        return (type)act(CALLER, text, 0);                                                         \
    }                                                                                              \
    static type act##_wide(const wchar_t *text)                                                    \
    {                                                                                              \
        return (type)with_wide(act, CALLER, text, 0);                                              \
    }                                                                                              \
    static type act##_ex(const struct attributes *given)                                           \
    {                                                                                              \
        return (type)with_message(act, CALLER, given, NULL);                                       \
    }                                                                                              \
    static type act##_domain(const char *domain, const struct attributes *given)                   \
    {                                                                                              \
        return (type)with_message(act, CALLER, given, domain);                                     \
    }

FORMS(void, mark)
FORMS(int, push)
FORMS(uint64_t, start)

#define NAMER(kind, type)                                                                          \
    static void name_##kind(type id, const char *text)                                             \
    {                                                                                              \
        ht_marker_emit_name(#kind, id, text);                                                      \
    }                                                                                              \
    static uintptr_t give_##kind##_name(const void *caller, const char *text, uintptr_t id)        \
    {                                                                                              \
        (void)caller;                                                                              \
        name_##kind((type)id, text);                                                               \
        return 0;                                                                                  \
    }                                                                                              \
    static void name_##kind##_wide(type id, const wchar_t *text)                                   \
    {                                                                                              \
        with_wide(give_##kind##_name, NULL, text, id);                                             \
    }
#define NAMERS(kind) name_##kind, name_##kind##_wide

NAMER(category, uint32_t)
NAMER(thread, uint32_t)
NAMER(device, uint32_t)
NAMER(context, uintptr_t)
NAMER(stream, uintptr_t)
NAMER(event, uintptr_t)

static int pop(void)
{
    return ht_marker_pop(HT_STACK_NVTX);
}

int ht_nvtx_pop(const char *domain)
{
    return ht_marker_pop(ht_nvtx_stack(domain));
}

void ht_nvtx_end(const char *domain, uint64_t id)
{
    (void)domain;
    ht_marker_end(id);
}

static const char *keep(const char *text)
{
    return text ? ht_keep_string(text) : NULL;
}

static uintptr_t keep_narrowed(const void *caller, const char *text, uintptr_t unused)
{
    (void)caller, (void)unused;
    return (uintptr_t)keep(text);
}

static const char *keep_wide(const wchar_t *text)
{
    return (const char *)with_wide(keep_narrowed, NULL, text, 0);
}

static const char *register_string(const char *domain, const char *text)
{
    (void)domain;
    return keep(text);
}

static const char *register_wide(const char *domain, const wchar_t *text)
{
    (void)domain;
    return keep_wide(text);
}

/* `ours` is in the order of the module's callback ids, from 1. NVTX turns the rest off itself. */
static void fill(const struct callbacks *callbacks, int module, void *const *ours, size_t count)
{
    void ***table = NULL;
    unsigned size = 0;

    if (!callbacks->module_table(module, &table, &size) || !table)
        return;
    for (size_t id = 1; id <= count && id < size; id++) {
        if (ours[id - 1] && table[id])
            *table[id] = ours[id - 1];
    }
}
#define FILL(module, ...)                                                                          \
    fill(callbacks, module, (void *[]){__VA_ARGS__}, HT_COUNT(((void *[]){__VA_ARGS__})))

int ht_tool_InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id))
{
    const struct callbacks *callbacks = export_table(EXPORT_CALLBACKS);

    if (!callbacks || callbacks->size < sizeof *callbacks)
        return 0;
    FILL(MODULE_CORE, mark_ex, mark_ascii, mark_wide, start_ex, start_ascii, start_wide,
         ht_marker_end, push_ex, push_ascii, push_wide, pop, NAMERS(category), NAMERS(thread));
    FILL(MODULE_DOMAINS, mark_domain, start_domain, ht_nvtx_end, push_domain, ht_nvtx_pop, NULL,
         NULL, NULL, NULL, register_string, register_wide, keep, keep_wide);
    FILL(MODULE_CUDA, NAMERS(device), NAMERS(context), NAMERS(stream), NAMERS(event));
    FILL(MODULE_CUDART, NAMERS(device), NAMERS(stream), NAMERS(event));
    return 1;
}
