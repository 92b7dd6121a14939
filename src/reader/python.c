/* Interning Python's functions and lines. */
#include "reader/python.h"

#include "reader/fields.h"

static char *text_of(struct ht_python *python, const struct ht_record *record, const char *field)
{
    size_t length;
    const char *text = ht_record_text(record, field, &length);

    return (char *)ht_map_intern(&python->texts, text, length);
}

void ht_python_describe(struct ht_python *python, ht_python_sites *sites,
                        const struct ht_record *record)
{
    char *name = text_of(python, record, "name"), *file = text_of(python, record, "file");
    const char *profile_name = text_of(python, record, "profile_name");
    uint64_t line = ht_record_number(record, "line");
    uint64_t key[] = {(uintptr_t)name, (uintptr_t)file, (uintptr_t)profile_name, line};
    struct ht_python_function *function =
        ht_dict_add(&python->functions, key, sizeof key, sizeof *function);
    size_t site = ht_record_number(record, "site") % HT_SITE_UNSELECTED;

    if (!function->name)
        *function = (struct ht_python_function){
            python->functions.values.count - 1,
            name,
            profile_name,
            {.resolved = true, .function = name, .file = file[0] ? file : NULL, .line = (int)line},
        };
    while (sites->count <= site)
        HT_PUSH(*sites, NULL);
    sites->items[site] = function;
}

struct ht_origin *ht_python_line(struct ht_python *python,
                                 const struct ht_python_function *function, uint32_t line)
{
    uint64_t key[] = {(uintptr_t)function, line};

    if (!function || !function->origin.file)
        return NULL;

    struct ht_origin *origin = ht_dict_add(&python->lines, key, sizeof key, sizeof *origin);
    *origin = function->origin;
    origin->line = (int)line;
    return origin;
}

void ht_python_free(struct ht_python *python)
{
    ht_dict_free(&python->functions);
    ht_dict_free(&python->lines);
    ht_map_free(&python->texts);
}
