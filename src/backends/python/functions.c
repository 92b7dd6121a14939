/* Naming functions, the first time that each is called. */
#include "backends/python/functions.h"

#include "capture/process.h"
#include "capture/stub.h"
#include "capture/table.h"
#include "capture/thread.h"
#include "session/text.h"

#include <stdio.h>

#define RECENT_BITS 9
#define NAME_SIZE 512

/* A method's definition may be freed, and its address given to another. */
struct known_method {
    const struct ht_py_method *method;
    const void *code;
    const char *name;
    const struct ht_py_function *function;
};

intptr_t ht_py_code_slot;
_Atomic uint32_t ht_py_codes_learned;

static struct ht_table functions, methods;
static const struct known_method *recent[1 << RECENT_BITS];

/* A name such as <frozen os> is of code that a library made up. */
static bool is_library(const char *file)
{
    if (file[0] == '<')
        return strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0;
    return ht_list_matches("*/lib/python3* */lib64/python3* */site-packages/* */dist-packages/*",
                           file);
}

/* Left in, its frames would end before the ranges that they open. */
static bool is_our_package(const char *file)
{
    return ht_list_matches("*/hetrace/__init__.py", file);
}

/* Code that is compiled over and over takes no more memory than the first time. */
static const struct ht_py_function *keep(struct ht_py_function fresh)
{
    const struct ht_config *config = &ht_process.config;
    struct ht_py_function *kept;

    if (!fresh.name || !fresh.file || !fresh.profile_name)
        return NULL;

    const void *parts[] = {fresh.name, fresh.file, fresh.profile_name};
    uintptr_t key = ht_hash(HT_HASH_SEED + fresh.line, parts, sizeof parts) | 1;
    for (; (kept = (struct ht_py_function *)ht_table_get(&functions, key)); key += 2) {
        if (kept->name == fresh.name && kept->file == fresh.file && kept->line == fresh.line &&
            kept->profile_name == fresh.profile_name)
            return kept;
    }
    fresh.site = (uint16_t)(HT_SITES + functions.count % (HT_SITE_UNSELECTED - HT_SITES));
    ht_filters_note_call(&ht_process.session.page->matches, config, fresh.name);
    fresh.selected =
        !is_our_package(fresh.file) && ht_filters_select(config->only, config->skip, fresh.name);
    fresh.in_library = is_our_package(fresh.file) || is_library(fresh.file);
    kept = ht_keep(sizeof *kept);
    if (kept) {
        *kept = fresh;
        ht_table_put(&functions, key, (uintptr_t)kept);
    }
    return kept;
}

/* A lasting copy, or "" for what is no string. A file's name gets back the bytes that it had. */
static const char *text_of(void *string)
{
    static const char *const handlers[] = {"surrogateescape", "backslashreplace"};

    for (size_t i = 0; string && i < HT_COUNT(handlers); i++) {
        void *bytes = ht_py.PyUnicode_AsEncodedString(string, "utf-8", handlers[i]);
        const char *text = bytes ? ht_keep_string(ht_py.PyBytes_AsString(bytes)) : NULL;

        ht_py.Py_DecRef(bytes);
        ht_py.PyErr_Clear();
        if (text)
            return text;
    }
    return "";
}

static const char *attribute(void *object, const char *name)
{
    void *value = ht_py.PyObject_GetAttrString(object, name);
    const char *text = text_of(value);

    ht_py.Py_DecRef(value);
    return text;
}

static const struct ht_py_function *learn_code(void *code)
{
    void *line = ht_py.PyObject_GetAttrString(code, "co_firstlineno");
    const struct ht_py_function *function = keep((struct ht_py_function){
        .line = line ? (uint32_t)ht_py.PyLong_AsLong(line) : 0,
        .name = attribute(code, ht_py.minor > 10 ? "co_qualname" : "co_name"),
        .file = attribute(code, "co_filename"),
        .profile_name = attribute(code, "co_name"),
    });

    ht_py_codes_learned++;
    ht_py.Py_DecRef(line);
    ht_py.PyUnstable_Code_SetExtra(code, ht_py_code_slot, (void *)function);
    return function;
}

const struct ht_py_function *ht_py_learn_code(void *code)
{
    const struct ht_py_function *function;

    HT_PY_UNSEEN(function = learn_code(code));
    return function;
}

/* The type that defines a bound method; NULL for a function, a class method or a static one. */
static const struct ht_py_type *owner_of(const struct ht_py_builtin *builtin)
{
    void *name = builtin->self ? ht_py.PyUnicode_FromString(builtin->method->name) : NULL;
    const struct ht_py_type *owner = NULL;

    for (struct ht_py_type *type = name ? builtin->self->type : NULL; type && !owner;
         type = type->base) {
        const struct ht_py_descriptor *found = ht_py._PyType_Lookup(type, name);

        if (found && found->head.type == ht_py.PyMethodDescr_Type &&
            found->method == builtin->method)
            owner = found->owner;
    }
    ht_py.Py_DecRef(name);
    return owner;
}

static bool is_type(const struct ht_py_object *object)
{
    const struct ht_py_type *type = object->type;

    while (type && type != ht_py.PyType_Type)
        type = type->base;
    return type;
}

static const struct ht_py_function *name_method(const char *name,
                                                const struct ht_py_object *callable)
{
    const struct ht_py_builtin *builtin = (const struct ht_py_builtin *)callable;
    const struct ht_py_type *owner = callable->type == ht_py.PyMethodDescr_Type
                                         ? ((const struct ht_py_descriptor *)callable)->owner
                                         : owner_of(builtin);
    const char *scope = owner ? owner->name : text_of(builtin->module);
    char ours[NAME_SIZE], theirs[NAME_SIZE];

    if (!owner && !builtin->self && strcmp(scope, "builtins") == 0)
        scope = "";
    if (owner)
        snprintf(theirs, NAME_SIZE, "<method '%s' of '%s' objects>", name, scope);
    else
        snprintf(theirs, NAME_SIZE, "<%s%s%s%s>", builtin->self ? "built-in method " : "", scope,
                 scope[0] ? "." : "", name);

    if (strcmp(scope, "builtins") == 0)
        scope = "";
    else if (!scope[0] && builtin->self && is_type(builtin->self))
        scope = ((const struct ht_py_type *)builtin->self)->name;
    snprintf(ours, NAME_SIZE, "%s%s%s", scope, scope[0] ? "." : "", name);
    return keep((struct ht_py_function){
        .name = ht_keep_string(ours), .file = "", .profile_name = ht_keep_string(theirs)});
}

static inline bool still_is(const struct known_method *known, const struct ht_py_method *method)
{
    return known && known->method == method && known->code == method->function &&
           strcmp(known->name, method->name) == 0;
}

static const struct known_method *learn_method(const struct ht_py_method *method,
                                               const struct ht_py_object *callable)
{
    struct known_method *known = (struct known_method *)ht_table_get(&methods, (uintptr_t)method);
    struct known_method fresh = {.method = method, .code = method->function};

    if (still_is(known, method))
        return known;
    HT_PY_UNSEEN(fresh.function = name_method(method->name, callable));
    fresh.name = ht_keep_string(method->name);
    if (!fresh.name || (!known && !(known = ht_keep(sizeof *known))))
        return NULL;
    *known = fresh;
    ht_table_put(&methods, (uintptr_t)method, (uintptr_t)known);
    return known;
}

const struct ht_py_function *ht_py_function_of_method(const struct ht_py_method *method,
                                                      const struct ht_py_object *callable)
{
    const struct known_method **slot = &recent[(uintptr_t)method * HT_SPREAD >> (64 - RECENT_BITS)];

    if (HT_UNLIKELY(!still_is(*slot, method)))
        *slot = learn_method(method, callable);
    return *slot ? (*slot)->function : NULL;
}
