/* Each process's families of objects, and what the trace can say of each. */
#include "analysis/objects_store.h"

struct ht_owner *ht_owner_of(struct ht_objects *objects, const struct ht_traced_process *process)
{
    while (objects->owners.count <= process->index)
        HT_PUSH(objects->owners, ht_zalloc(sizeof(struct ht_owner)));
    return objects->owners.items[process->index];
}

struct ht_family *ht_family_find(struct ht_objects *objects,
                                 const struct ht_traced_process *process,
                                 const struct ht_kind *kind)
{
    const struct ht_owner *owner = ht_owner_of(objects, process);

    return kind->index < owner->families.count ? owner->families.items[kind->index] : NULL;
}

static bool has_kind(const struct ht_roles *roles, enum ht_role role, const struct ht_kind *kind)
{
    HT_EACH (parameter, roles->of[role]) {
        if (parameter->kind == kind)
            return true;
    }
    return false;
}

static void learn_from(struct ht_family *family, const struct ht_roles *roles)
{
    const struct ht_kind *kind = family->kind;
    bool retains = has_kind(roles, HT_ROLE_RETAINS, kind);
    bool releases = has_kind(roles, HT_ROLE_RELEASES, kind);
    bool counts = retains || releases || has_kind(roles, HT_ROLE_CREATES, kind) ||
                  has_kind(roles, HT_ROLE_FORGETS, kind) || roles->ends_objects;
    bool shows = has_kind(roles, HT_ROLE_RETURNS, kind) || has_kind(roles, HT_ROLE_PINS, kind) ||
                 (kind->is_memory && roles->begins_capture);

    HT_EACH (hidden, roles->hidden_kinds)
        shows |= *hidden == kind;
    family->is_counted |= retains;
    family->is_releasable |= releases;
    family->ends_at_once |= releases && roles->releases_at_once;
    if (counts && !family->count_lack)
        family->count_lack = ht_process_lacks(family->process, roles->entry);
    if (has_kind(roles, HT_ROLE_KERNEL_SETS, kind) && !family->argument_lack)
        family->argument_lack = ht_process_lacks(family->process, roles->entry);
    if (shows && !family->source_lack)
        family->source_lack = ht_process_lacks(family->process, roles->entry);
}

struct ht_family *ht_family_of(struct ht_objects *objects, const struct ht_traced_process *process,
                               const struct ht_kind *kind)
{
    struct ht_owner *owner = ht_owner_of(objects, process);
    struct ht_family *family = ht_family_find(objects, process, kind);

    if (family)
        return family;
    family = ht_zalloc(sizeof *family);
    *family = (struct ht_family){.kind = kind, .process = process};
    HT_EACH (class, process->host->schema->classes) {
        if ((*class)->kind == HT_EVENT_ENTRY && strcmp((*class)->api, kind->api) == 0)
            learn_from(family, ht_roles_of(&objects->book, *class));
    }
    while (owner->families.count <= kind->index)
        HT_PUSH(owner->families, NULL);
    HT_PUSH(objects->families, family);
    return owner->families.items[kind->index] = family;
}

const char *ht_family_lacks_count(const struct ht_family *family)
{
    return family->count_lack ? family->count_lack : ht_process_lacks(family->process, NULL);
}

const char *ht_family_lacks_source(const struct ht_family *family)
{
    return family->source_lack ? family->source_lack : ht_family_lacks_count(family);
}
