/* Finding the interpreter, in the program itself or in a library, and judging whether we know it.
 */
#include "backends/python/cpython.h"

#include "capture/modules.h"
#include "capture/process.h"

#include <stdlib.h>

#define OLDEST 10
#define NEWEST 14

/* From each version's pystate.h, code.h and its frame's header. They do not change within a
 * version. */
static const struct ht_py_layout layouts[NEWEST - OLDEST + 1] = {
    {44, 56, 48, 24, 24, 32, 96, 144, 104, 112, 248},
    {44, 64, 56, 8, 48, 32, 56, 176, 112, 128, 232},
    {44, 64, 56, 0, 8, 0, 56, 184, 112, 128, 216},
    {60, 80, 0, 72, 8, 0, 56, 192, 112, 128, 216},
    {60, 80, 0, 72, 8, 0, 56, 200, 112, 128, 216},
};

/* Builds whose objects have another header, by a symbol that only they have. */
static const struct {
    const char *symbol, *what;
} strangers[] = {
    {"_Py_DecRefShared", "a free-threaded build of Python"},
    {"PyModule_Create2TraceRefs", "a build of Python that traces references"},
    {"PyPy_GetVersion", "PyPy"},
};

struct ht_cpython ht_py;

struct search {
    const char *(*version)(void);
    const char *stranger, *missing;
};

static void *need(struct search *search, const char *name, const char *older)
{
    /* From the start of the list, since the program may hold its own copy of a variable. */
    void *address = ht_find_from(ht_first_module(), name).address;

    if (!address && older[0])
        address = ht_find_from(ht_first_module(), older).address;
    if (!address)
        search->missing = name;
    return address;
}

static void search_modules(void *pointer)
{
    struct search *search = pointer;

    for (size_t i = 0; i < HT_COUNT(strangers); i++) {
        if (ht_find_from(ht_first_module(), strangers[i].symbol).address)
            search->stranger = strangers[i].what;
    }
    search->version = need(search, "Py_GetVersion", "");
    if (!search->version)
        return;
#define FIND_FUNCTION(name, older, result, parameters) ht_py.name = need(search, #name, older);
#define FIND_OBJECT(name) ht_py.name = need(search, #name, "");
    HT_PY_FUNCTIONS(FIND_FUNCTION)
    HT_PY_OBJECTS(FIND_OBJECT)
}

static void warn_of(const struct search *search, long major, long minor)
{
    if (search->stranger)
        HT_PY_WARN_UNRECORDED("--python calls does not support %s; its calls are not recorded",
                              search->stranger);
    else if (major != 3 || minor < OLDEST || minor > NEWEST)
        HT_PY_WARN_UNRECORDED(
            "--python calls supports CPython 3.%d to 3.%d, and this is %ld.%ld; its calls are "
            "not recorded",
            OLDEST, NEWEST, major, minor);
    else
        HT_PY_WARN_UNRECORDED("this Python does not export %s; its calls are not recorded",
                              search->missing);
}

enum ht_py_search ht_py_find(bool warns)
{
    struct search search = {0};
    char *rest = "";

    ht_with_modules(search_modules, &search);
    if (!search.stranger && !search.version)
        return HT_PY_ABSENT;

    long major = search.stranger ? 0 : strtol(search.version(), &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (major != 3 || minor < OLDEST || minor > NEWEST || search.missing) {
        if (warns)
            warn_of(&search, major, minor);
        return HT_PY_UNSUPPORTED;
    }
    ht_py.minor = (int)minor;
    ht_py.layout = layouts[minor - OLDEST];
    return HT_PY_FOUND;
}
