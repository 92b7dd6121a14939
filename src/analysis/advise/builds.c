/* rebuild-in-loop: a build is known by a hash of all that went into it. */
#include "analysis/advise/adviser.h"
#include "session/text.h"

#include <fnmatch.h>

enum part {
    DEFINES, /* it makes something that a build takes */
    AMENDS,
    BUILDS,
    LOADS, /* from an address or a path, whose contents the trace lacks */
};

struct ht_build_step {
    const char *pattern;
    enum part part;
    const char *handle; /* the field with what it makes, or else works on */
    const char *input;  /* a field of fixed size that matters too */
};

/* No role says what a compiler is given, so these go by name. */
static const struct ht_build_step build_steps[] = {
    {"clCreateContext*", DEFINES, "result", "device_type"},
    {"clCreateProgramWith*", DEFINES, "result", "context"},
    {"clBuildProgram", BUILDS, "program", "program"},
    {"clCompileProgram", BUILDS, "program", "program"},
    {"clLinkProgram", BUILDS, "result", "context"},
    {"hiprtcCreateProgram", DEFINES, "prog", NULL},
    {"hiprtcAddNameExpression", AMENDS, "prog", "prog"},
    {"hiprtcCompileProgram", BUILDS, "prog", "prog"},
    {"*ModuleLoadFatBinary", LOADS, "module", "fatCubin"},
    {"*ModuleLoad*", LOADS, "module", "image"},
    {"*LibraryLoad*", LOADS, "library", "code"},
    {"zeModuleCreate", LOADS, "phModule", "desc"},
};

struct source {
    uint64_t given, built; /* hashes */
    bool is_loaded;
};

struct build {
    struct ht_moment first;
    uint64_t unloaded; /* how many copies of it have been, and not loaded again */
};

const struct ht_build_step *ht_build_step_of(const struct ht_roles *roles)
{
    for (size_t i = 0; i < HT_COUNT(build_steps); i++) {
        if (fnmatch(build_steps[i].pattern, roles->entry->name, 0) == 0)
            return &build_steps[i];
    }
    return NULL;
}

static void *find(struct ht_dict *dict, const struct ht_traced_process *process, uint64_t value)
{
    return ht_dict_find(dict, (uint64_t[]){process->index, value}, 2 * sizeof value);
}

static void *add(struct ht_dict *dict, const struct ht_traced_process *process, uint64_t value,
                 size_t size)
{
    if (dict->values.count >= 4 * (size_t)HT_ADVICE_KEPT)
        ht_dict_free(dict);
    return ht_dict_add(dict, (uint64_t[]){process->index, value}, 2 * sizeof value, size);
}

/* A handle counts as what it was made from. 0 if it is a program of which that is not known. */
static uint64_t mix_numbers(const struct ht_act *act, const struct ht_field *field, uint64_t hash)
{
    struct ht_numbers numbers = ht_record_numbers(&act->step->call->entry, field);

    for (size_t i = 0; i < numbers.count; i++) {
        uint64_t value = ht_numbers_at(numbers, i);
        const struct source *source = find(&act->adviser->sources, act->process->traced, value);

        if (source)
            value = field->shape == HT_SHAPE_SINGLE ? source->given : source->built;
        else if (strstr(field->name, "prog"))
            return 0;
        hash = ht_hash(hash, &value, sizeof value);
    }
    return hash;
}

/* 0 if the trace does not tell. */
static uint64_t hash_inputs(const struct ht_act *act)
{
    const struct ht_record *entry = &act->step->call->entry;
    const struct ht_type *payload = entry->class->payload;
    const char *input = act->traits->build->input;
    uint64_t hash = ht_hash(HT_HASH_SEED, entry->class->name, strlen(entry->class->name));

    for (size_t i = 0; hash && i < payload->fields.count; i++) {
        const struct ht_field *field = &payload->fields.items[i];
        const uint8_t *begin = entry->fields + field->offset, *end = begin + field->type->size;

        if (field->shape == HT_SHAPE_SEQUENCE) {
            begin = ht_skip_sequences(payload, entry->fields, entry->end, i);
            end = ht_skip_sequences(payload, entry->fields, entry->end, i + 1);
        } else if (!input || strcmp(field->name, input) != 0) {
            continue;
        }
        if (!begin || !end || ht_record_mark(entry, field) > HT_MARK_ABSENT)
            return 0;
        hash = field->type->kind == HT_TYPE_INTEGER ? mix_numbers(act, field, hash)
                                                    : ht_hash(hash, begin, (size_t)(end - begin));
    }
    return hash;
}

static void count_build(const struct ht_act *act, uint64_t hash)
{
    struct build *build = add(&act->adviser->builds, act->process->traced, hash, sizeof *build);

    if (!build->first.class) {
        build->first = act->at;
        return;
    }

    /* While the first is still loaded, this may be for another device, or other code. */
    if (act->traits->build->part == LOADS && !build->unloaded)
        return;
    build->unloaded -= build->unloaded > 0;

    struct ht_suspect *suspect = ht_suspect_at(act->adviser, HT_WASTE_REBUILD, act->at);
    if (!suspect->count++ && build->first.origin != act->at.origin)
        suspect->other = build->first;
    ht_claim_call(act, suspect);
}

void ht_builds_returned(const struct ht_act *act)
{
    const struct ht_build_step *step = act->traits->build;

    if (!step)
        return;

    uint64_t hash = hash_inputs(act), made = ht_record_number(act->step->record, step->handle);
    uint64_t handle = made ? made : ht_record_number(&act->step->call->entry, step->handle);
    uint64_t key[] = {act->process->traced->index, handle};

    if (!hash) {
        ht_dict_remove(&act->adviser->sources, key, sizeof key);
        return;
    }

    struct source *source =
        add(&act->adviser->sources, act->process->traced, handle, sizeof *source);
    if (made || step->part == AMENDS)
        source->given = hash;
    source->built = hash;
    source->is_loaded = step->part == LOADS;
    if (step->part >= BUILDS)
        count_build(act, hash);
}

void ht_builds_ended(struct ht_adviser *adviser, const struct ht_object *object)
{
    const struct ht_traced_process *process = object->family->process;

    if (!object->created.class || !ht_traits_of(adviser, object->created.class)->build)
        return;

    const struct source *source = find(&adviser->sources, process, object->value);
    struct build *build =
        source && source->is_loaded ? find(&adviser->builds, process, source->built) : NULL;

    if (build)
        build->unloaded++;
    ht_dict_remove(&adviser->sources, (uint64_t[]){process->index, object->value},
                   2 * sizeof object->value);
}
