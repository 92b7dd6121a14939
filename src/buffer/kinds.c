/* Sorting the core's events into kinds, from their metadata, and answering name queries. */
#include "buffer/kinds.h"

#include "reader/classes.h"
#include "session/text.h"

/* A call belongs to the first kind whose units and functions match. */
static const struct {
    const char *name;
    hetrace_kind_t kind;
    const char *units, *functions;
} kinds[] = {
#define KIND(name, ...)                                                                            \
    {                                                                                              \
#name, HETRACE_KIND_##name, __VA_ARGS__                                                    \
    }
    KIND(OPENCL_API, "opencl", "*"),
    KIND(OPENMP_API, "gomp", "*"),
    KIND(MPI_API, "mpich openmpi standard", "*"),
    KIND(CUDA_DRIVER_API, "cuda", "*"),
    KIND(CUDA_RUNTIME_API, "cudart", "*"),
    KIND(NCCL_API, "nccl", "*"),
    KIND(HIP_RUNTIME_API, "hip", "hip*"),
    KIND(HIP_COMPILER_API, "hip", "*"),
    KIND(HSA_AMD_EXT_API, "hsa", "hsa_amd_* hsa_ven_*"),
    KIND(HSA_IMAGE_EXT_API, "hsa", "hsa_ext_image_* hsa_ext_sampler_*"),
    KIND(HSA_FINALIZE_EXT_API, "hsa", "hsa_ext_program_*"),
    KIND(HSA_CORE_API, "hsa", "*"),
    KIND(RCCL_API, "rccl", "*"),
    KIND(ROCDECODE_API, "rocdecode", "*"),
    KIND(ZE_API, "ze", "*"),
    KIND(MARKER_API, "marker", "range mark range_end"),
    KIND(OMPT, "ompt", "*"),
    KIND(KERNEL_DISPATCH, "", ""),
    KIND(MEMORY_COPY, "", ""),
    KIND(PAGE_MIGRATION, "", ""),
    KIND(MEMORY_ALLOCATION, "", ""),
    KIND(SCRATCH_MEMORY, "", ""),
    KIND(RUNTIME_INITIALIZATION, "", ""),
    KIND(CORRELATION_ID_RETIREMENT, "", ""),
    KIND(MARKER_CONTROL_API, "", ""),
    KIND(MARKER_NAME_API, "", ""),
    KIND(PAGE_FAULT, "", ""),
    KIND(QUEUE_EVICTION, "", ""),
    KIND(PAGE_UNMAP, "", ""),
#undef KIND
};
_Static_assert(HT_COUNT(kinds) == HT_KINDS - 1, "each kind has a name");

/* The operations that no event's name gives, in the order of their numbers. */
#define DIRECTIONS "none", "host_to_host", "host_to_device", "device_to_host", "device_to_device"
static const char *const fixed_operations[HT_KINDS][8] = {
    [HETRACE_KIND_MEMORY_COPY] = {DIRECTIONS},
    [HETRACE_KIND_PAGE_MIGRATION] = {DIRECTIONS},
    [HETRACE_KIND_MEMORY_ALLOCATION] = {"allocate", "free"},
    [HETRACE_KIND_SCRATCH_MEMORY] = {"allocate", "free", "reclaim"},
    [HETRACE_KIND_MARKER_CONTROL_API] = {"pause", "resume"},
    [HETRACE_KIND_MARKER_NAME_API] = {"other", "thread", "category", "device", "agent", "context",
                                      "stream", "event"},
};

/* The instants that give records. With no `api`, the operation is the event's API. */
static const struct {
    const char *api, *name;
    hetrace_kind_t kind;
    hetrace_operation_t operation;
} instants[] = {
    {"hetrace", "runtime", HETRACE_KIND_RUNTIME_INITIALIZATION, UINT32_MAX},
    {"marker", "control", HETRACE_KIND_MARKER_CONTROL_API, UINT32_MAX},
    {"marker", "name", HETRACE_KIND_MARKER_NAME_API, UINT32_MAX},
    {"hsa", "scratch_alloc", HETRACE_KIND_SCRATCH_MEMORY, HT_MEMORY_ALLOCATE},
    {"hsa", "scratch_free", HETRACE_KIND_SCRATCH_MEMORY, HT_MEMORY_FREE},
    {"hsa", "scratch_reclaim", HETRACE_KIND_SCRATCH_MEMORY, HT_MEMORY_RECLAIM},
    {.name = "page_fault", HETRACE_KIND_PAGE_FAULT},
    {.name = "queue_eviction", HETRACE_KIND_QUEUE_EVICTION},
    {.name = "page_unmap", HETRACE_KIND_PAGE_UNMAP},
};

static struct ht_map operations[HT_KINDS];
static struct ht_meaning *meanings;
static struct ht_dict entry_ids[HT_MAX_UNITS]; /* by the function's name */

static hetrace_operation_t add_operation(hetrace_kind_t kind, const char *name)
{
    return (hetrace_operation_t)ht_map_add(&operations[kind], name, strlen(name));
}

static void assign(struct ht_meaning *meaning, hetrace_kind_t kind, const char *operation)
{
    meaning->kind = kind;
    meaning->operation = add_operation(kind, operation);
}

static void learn_effect(struct ht_meaning *meaning)
{
    const struct ht_event_class *class = meaning->class, *exit = class->exit;

    if (strcmp(class->name, "target_alloc") == 0) {
        meaning->effect = HT_EFFECT_ALLOCATES;
        meaning->address = ht_class_field(exit, "device_addr");
    } else if (strcmp(class->name, "target_delete") == 0) {
        meaning->effect = HT_EFFECT_RELEASES;
        meaning->address = ht_class_field(class, "device_addr");
    } else if (ht_class_has_role(class, "creates", NULL) &&
               (ht_class_has_role(class, "memory", NULL) ||
                (exit->bytes && class->call_class == HT_CLASS_OTHER))) {
        meaning->effect = HT_EFFECT_ALLOCATES;
        meaning->address = ht_type_field(exit->payload, ht_uri_role(class->uri, "creates"));
    } else if ((meaning->address = ht_class_role_field(class, "releases", 0))) {
        meaning->effect = HT_EFFECT_RELEASES;
    } else if ((meaning->address = ht_class_role_field(class, "retains", 0))) {
        meaning->effect = HT_EFFECT_RETAINS;
    }
    if (!meaning->address || meaning->address->shape != HT_SHAPE_SINGLE ||
        meaning->address->type->size != sizeof(uint64_t) || meaning->kind == HETRACE_KIND_MPI_API)
        meaning->effect = HT_EFFECT_NONE;
}

static void learn_places(struct ht_meaning *meaning)
{
    const struct ht_event_class *class = meaning->class;

    meaning->owner = ht_class_role_field(class, "owner", 0);
    meaning->hook_tells_owner = ht_class_has_role(class, "owner", "told");
    meaning->inherits_owner = ht_class_has_role(class, "owner", "nested");
    meaning->agent = ht_class_has_role(class, "memory", "host")     ? HETRACE_AGENT_HOST
                     : ht_class_has_role(class, "memory", "shared") ? HETRACE_AGENT_MANAGED
                                                                    : HETRACE_AGENT_UNKNOWN;
    meaning->is_range = ht_class_has_role(class->exit, "kinds", "memory");
    meaning->to = ht_class_role_field(class, "copy.to", 0);
    meaning->from = ht_class_role_field(class, "copy.from", 0);
}

static const struct ht_field *either(const struct ht_event_class *class, const char *a,
                                     const char *b)
{
    return ht_class_field(class, a) ? ht_class_field(class, a) : ht_class_field(class, b);
}

static void learn_device_fields(struct ht_meaning *meaning)
{
    const struct ht_event_class *class = meaning->class;

    meaning->grid = either(class, "grid", "global_size");
    meaning->block = either(class, "block", "local_size");
    meaning->cluster = ht_class_field(class, "cluster");
    meaning->queue = ht_class_field(class, "queue");
    meaning->shared_bytes = ht_class_field(class, "shared_bytes");
    meaning->private_bytes = ht_class_field(class, "private_bytes");
    meaning->registers = ht_class_field(class, "registers");
    meaning->graph = ht_class_field(class, "graph");
    meaning->node = ht_class_field(class, "node");
    meaning->peers = ht_class_field(class, "peers");
    meaning->pages = ht_class_field(class, "address");
    meaning->trigger = ht_class_field(class, "trigger");
}

static void learn_instant(struct ht_meaning *meaning)
{
    const struct ht_event_class *class = meaning->class;

    for (size_t i = 0; i < HT_COUNT(instants); i++) {
        if (strcmp(instants[i].name, class->name) != 0)
            continue;
        if (!instants[i].api) {
            assign(meaning, instants[i].kind, class->api);
            learn_device_fields(meaning);
        } else if (strcmp(instants[i].api, class->api) == 0) {
            meaning->kind = instants[i].kind;
            meaning->operation = instants[i].operation;
        }
    }
    meaning->describes_device = class->is_own && strcmp(class->name, "device") == 0;
    if (class->is_own && class->correlation)
        assign(meaning, HETRACE_KIND_CORRELATION_ID_RETIREMENT, "retire");
}

static void learn_class(unsigned unit, const struct ht_event_class *class)
{
    struct ht_meaning *meaning = &meanings[class->id];

    if (class->kind == HT_EVENT_EXIT)
        return;
    meaning->class = class;
    for (size_t i = 0; i < HT_COUNT(kinds) && !meaning->kind && (class->exit || class->duration);
         i++) {
        if (ht_list_matches(kinds[i].units, ht_unit_infos[unit].name) &&
            ht_list_matches(kinds[i].functions, class->name))
            assign(meaning, kinds[i].kind, class->name);
    }
    if (class->exit) {
        learn_effect(meaning);
        learn_places(meaning);
        meaning->result = ht_class_field(class->exit, "result");
        meanings[class->exit->id] = *meaning;
        meanings[class->exit->id].class = class->exit;
        *(uint16_t *)ht_dict_add(&entry_ids[unit], class->name, strlen(class->name),
                                 sizeof class->id) = class->id;
    } else if (class->kind == HT_EVENT_DEVICE) {
        assign(meaning,
               class->call_class == HT_CLASS_LAUNCH ? HETRACE_KIND_KERNEL_DISPATCH
                                                    : HETRACE_KIND_MEMORY_COPY,
               class->api);
        if (meaning->kind == HETRACE_KIND_MEMORY_COPY)
            add_operation(HETRACE_KIND_PAGE_MIGRATION, class->api);
        learn_device_fields(meaning);
    } else {
        learn_instant(meaning);
    }
}

void ht_kinds_learn(const struct ht_unit *const *units)
{
    static struct ht_schema *schemas[HT_MAX_UNITS];

    for (hetrace_kind_t kind = 1; kind < HT_KINDS; kind++) {
        for (size_t i = 0; i < HT_COUNT(*fixed_operations) && fixed_operations[kind][i]; i++)
            add_operation(kind, fixed_operations[kind][i]);
    }
    for (unsigned api = 1; api < ht_api_count; api++)
        add_operation(HETRACE_KIND_RUNTIME_INITIALIZATION, ht_api_names[api]);
    meanings = ht_zalloc(HT_EVENT_IDS * sizeof *meanings);
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if ((schemas[unit] = ht_schema_from_block(units[unit]->metadata))) {
            HT_EACH (class, schemas[unit]->classes)
                learn_class(unit, *class);
        }
    }
}

const struct ht_meaning *ht_meaning_of_event(uint16_t id)
{
    return &meanings[id];
}

const struct ht_meaning *ht_meaning_of_function(const struct ht_function *function)
{
    static const struct ht_meaning none;
    const uint16_t *id =
        ht_dict_find(&entry_ids[function->unit], function->name, strlen(function->name));

    return id ? &meanings[*id] : &none;
}

bool ht_kind_exists(hetrace_kind_t kind)
{
    return kind > 0 && kind < HT_KINDS;
}

size_t ht_kind_operations(hetrace_kind_t kind)
{
    return operations[kind].keys.count;
}

hetrace_operation_t ht_kind_operation(hetrace_kind_t kind, const char *name, size_t length)
{
    return (hetrace_operation_t)ht_map_find(&operations[kind], name, length);
}

HT_EXPORT const char *hetrace_status_name(hetrace_status_t status)
{
    static const char *const names[] = {
        "success",
        "invalid argument",
        "out of memory",
        "configuration locked",
        "context not found",
        "buffer not found",
        "service already configured",
        "kind not found",
        "operation not found",
        "buffer busy",
        "stack empty",
        "stack full",
        "agent not found",
    };

    return (size_t)status < HT_COUNT(names) ? names[status] : "unknown status";
}

HT_EXPORT hetrace_status_t hetrace_kind_name(hetrace_kind_t kind, const char **name)
{
    for (size_t i = 0; i < HT_COUNT(kinds) && name; i++) {
        if (kinds[i].kind == kind) {
            *name = kinds[i].name;
            return HETRACE_SUCCESS;
        }
    }
    return name ? HETRACE_ERROR_KIND_NOT_FOUND : HETRACE_ERROR_INVALID_ARGUMENT;
}

HT_EXPORT hetrace_status_t hetrace_operation_name(hetrace_kind_t kind,
                                                  hetrace_operation_t operation, const char **name)
{
    if (!name)
        return HETRACE_ERROR_INVALID_ARGUMENT;
    if (!ht_kind_exists(kind))
        return HETRACE_ERROR_KIND_NOT_FOUND;
    if (operation >= ht_kind_operations(kind))
        return HETRACE_ERROR_OPERATION_NOT_FOUND;
    *name = operations[kind].keys.items[operation].bytes;
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_operation_find(hetrace_kind_t kind, const char *name,
                                                  hetrace_operation_t *operation)
{
    if (!name || !operation)
        return HETRACE_ERROR_INVALID_ARGUMENT;
    if (!ht_kind_exists(kind))
        return HETRACE_ERROR_KIND_NOT_FOUND;
    *operation = ht_kind_operation(kind, name, strlen(name));
    return *operation == UINT32_MAX ? HETRACE_ERROR_OPERATION_NOT_FOUND : HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_kinds_iterate(int (*visit)(hetrace_kind_t kind, void *data),
                                                 void *data)
{
    for (hetrace_kind_t kind = 1; visit && kind < HT_KINDS && !visit(kind, data);)
        kind++;
    return visit ? HETRACE_SUCCESS : HETRACE_ERROR_INVALID_ARGUMENT;
}

HT_EXPORT hetrace_status_t hetrace_operations_iterate(
    hetrace_kind_t kind,
    int (*visit)(hetrace_kind_t kind, hetrace_operation_t operation, void *data), void *data)
{
    if (!ht_kind_exists(kind))
        return HETRACE_ERROR_KIND_NOT_FOUND;
    for (hetrace_operation_t at = 0;
         visit && at < ht_kind_operations(kind) && !visit(kind, at, data);)
        at++;
    return visit ? HETRACE_SUCCESS : HETRACE_ERROR_INVALID_ARGUMENT;
}
