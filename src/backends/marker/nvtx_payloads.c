/*
 * NVTX's payload extension, whose calls push, pop and mark as the plain ones do. NCCL pushes
 * plainly and pops with a payload. Only a payload's message is kept. The layouts are
 * nvToolsExtPayload.h's.
 */
#include "backends/marker/marker.h"
#include "capture/table.h"

#define CALLER __builtin_return_address(0)

#define PAYLOAD_MODULE 2
#define COMPATIBLE_MAJOR 1
#define FIRST_DYNAMIC_SCHEMA (UINT64_C(1) << 32)

enum slot { REGISTER_SCHEMA, MARK = 2, PUSH, POP, START, END, SLOT_COUNT };
enum { HAS_NAME = 1 << 1, HAS_ENTRIES = 1 << 4, HAS_ALIGNMENT = 1 << 7, HAS_ID = 1 << 8 };
enum { IS_POINTER = 1 << 1, ARRAY_KIND = 7 << 4, ZERO_TERMINATED = 2 << 4 };
enum { EVENT_ROLE = 3 << 10, IS_MESSAGE = 1 << 10 };
enum { TYPE_STRING = 75, TYPE_UTF8 = 76, TYPE_REGISTERED_STRING = 80 };

/* The size and alignment of each basic type. The first entry's size is how many there are. */
struct type_info {
    uint16_t size, alignment;
};

struct module {
    uint16_t version, size, id, compatibility;
    size_t segment_count;
    const struct {
        size_t id, slot_count;
        void **slots;
    } * segments;
    void *exports;
    const struct type_info *types;
};

struct entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t length, offset;
    const void *semantics, *reserved;
};

struct schema_attributes {
    uint64_t fields;
    const char *name;
    uint64_t type, flags;
    const struct entry *entries;
    size_t entry_count, size, packing;
    uint64_t id;
};

struct payload {
    uint64_t schema;
    size_t size;
    const char *data;
};

/* Where a schema's message lies. One without a message that we can find gives its own name. */
struct schema {
    const char *name;
    bool has_message, is_pointer;
    uint64_t offset, length;
};

static struct ht_table schemas;
static struct type_info types[TYPE_STRING];

static uintptr_t schema_key(const char *domain, uint64_t id)
{
    return ((uintptr_t)domain * HT_SPREAD ^ id) | UINT64_C(1) << 63;
}

static bool is_text(const struct entry *entry)
{
    return entry->type == TYPE_STRING || entry->type == TYPE_UTF8;
}

static bool is_pointer(const struct entry *entry)
{
    return entry->flags & IS_POINTER || entry->type == TYPE_REGISTERED_STRING ||
           (is_text(entry) && !entry->length && (entry->flags & ARRAY_KIND) != ZERO_TERMINATED);
}

/* All zero if that is not fixed, or is not known. */
static struct type_info layout_of(const struct entry *entry)
{
    if (is_pointer(entry))
        return (struct type_info){sizeof(void *), sizeof(void *)};
    if (is_text(entry))
        return (struct type_info){entry->flags & ARRAY_KIND ? 0 : (uint16_t)entry->length, 1};
    return entry->type && entry->type < HT_COUNT(types) && !(entry->flags & ARRAY_KIND)
               ? types[entry->type]
               : (struct type_info){0};
}

/* An entry with no offset of its own follows the one before, as in a C struct. */
static void find_message(struct schema *schema, const struct schema_attributes *given)
{
    uint64_t end = 0;
    bool end_is_known = true;

    for (size_t i = 0; given->fields & HAS_ENTRIES && i < given->entry_count; i++) {
        struct entry entry = HT_PEEKED(&given->entries[i]);
        struct type_info layout = layout_of(&entry);
        uint64_t step = HT_MAX(layout.alignment, 1U);

        if (given->fields & HAS_ALIGNMENT && given->packing)
            step = HT_MIN(step, given->packing);
        end_is_known |= entry.offset != 0;
        entry.offset = entry.offset ? entry.offset : (end + step - 1) / step * step;
        if ((entry.flags & EVENT_ROLE) == IS_MESSAGE && end_is_known &&
            (is_text(&entry) || entry.type == TYPE_REGISTERED_STRING)) {
            *schema = (struct schema){schema->name, true, is_pointer(&entry), entry.offset,
                                      entry.flags & ARRAY_KIND ? 0 : entry.length};
            return;
        }
        end = entry.offset + layout.size;
        end_is_known &= layout.size != 0;
    }
}

static uint64_t register_schema(const char *domain, const struct schema_attributes *pointer)
{
    static _Atomic uint64_t dynamic_count;
    struct schema_attributes given = HT_PEEKED(pointer);
    uint64_t id = given.fields & HAS_ID ? given.id : FIRST_DYNAMIC_SCHEMA + dynamic_count++;
    struct schema *schema = (struct schema *)ht_table_get(&schemas, schema_key(domain, id));

    if (!given.fields || (!schema && !(schema = ht_keep(sizeof *schema))))
        return 0;
    schema->name = given.fields & HAS_NAME && given.name ? ht_keep_string(given.name) : NULL;
    find_message(schema, &given);
    return ht_table_put(&schemas, schema_key(domain, id), (uintptr_t)schema) ? id : 0;
}

/* `copy` takes a message of fixed length, which need not end with a NUL. */
static const char *message_of(const char *domain, const struct payload *payloads, size_t count,
                              char copy[HT_LONGEST_RANGE_NAME + 1])
{
    const char *name = NULL;

    for (size_t i = 0; i < count; i++) {
        struct payload payload = HT_PEEKED(&payloads[i]);
        const struct schema *schema =
            (const struct schema *)ht_table_get(&schemas, schema_key(domain, payload.schema));

        if (schema && schema->has_message && payload.data && schema->offset < payload.size) {
            const char *text = payload.data + schema->offset;

            text = schema->is_pointer ? HT_PEEKED((const char *const *)text) : text;
            if (!schema->length)
                return text;
            *ht_put((uint8_t *)copy,
                    ht_peek_string(text, (int64_t)schema->length, HT_LONGEST_RANGE_NAME)) = '\0';
            return copy;
        }
        name = name || !schema ? name : schema->name;
    }
    return name;
}

static void mark(const char *domain, const struct payload *payloads, size_t count)
{
    char copy[HT_LONGEST_RANGE_NAME + 1];

    ht_marker_mark(CALLER, message_of(domain, payloads, count, copy), domain);
}

static int push(const char *domain, const struct payload *payloads, size_t count)
{
    char copy[HT_LONGEST_RANGE_NAME + 1];

    return ht_marker_push(ht_nvtx_stack(domain), CALLER, message_of(domain, payloads, count, copy),
                          domain);
}

static uint64_t start(const char *domain, const struct payload *payloads, size_t count)
{
    char copy[HT_LONGEST_RANGE_NAME + 1];

    return ht_marker_start(0, message_of(domain, payloads, count, copy), domain);
}

int ht_tool_InitializeInjectionNvtxExtension(const void *module_info)
{
    const struct module *module = module_info;

    if (module->id != PAYLOAD_MODULE || module->compatibility >> 8 != COMPATIBLE_MAJOR ||
        !module->segment_count || module->segments->slot_count < SLOT_COUNT)
        return 0;
    for (size_t i = 1; module->types && i < HT_MIN(module->types->size, HT_COUNT(types)); i++)
        types[i] = module->types[i];

    void **slots = module->segments->slots;
    slots[REGISTER_SCHEMA] = register_schema;
    slots[MARK] = mark;
    slots[PUSH] = push;
    slots[POP] = ht_nvtx_pop;
    slots[START] = start;
    slots[END] = ht_nvtx_end;
    return 1;
}

void ht_nvtx_payloads_forked(void)
{
    ht_unlock(&schemas.lock);
}
