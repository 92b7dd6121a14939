/* The layouts of CPython 3.10 to 3.14, and telling which a process has. */
#include "inspect/cpython.h"

#include "session/text.h"

#define OLDEST 10
#define NEWEST 14
#define SELF_DESCRIBING 13

/*
 * Up to 3.12 these are the offsets, from each version's headers. Later ones begin _PyRuntime with a
 * table of offsets, _Py_DebugOffsets, and these are the places in that.
 */
/* clang-format off */
static const struct ht_cpython_layout layouts[] = {
    /*            interpreter  thread         frame               code */
    {32,          0,  8,       8,   24,  176, 24,  32,  96,  0,   104, 112, 120, 40,  0,   48, 8},
    {40,          0,  16,      8,   8,   160, 48,  32,  56,  68,  112, 128, 136, 72,  184, 56, 16},
    {40,          0,  72,      8,   0,   144, 8,   0,   56,  70,  112, 128, 136, 68,  192, 56, 8},
    {40,          64, 72,      168, 184, 200, 232, 240, 248, 264, 280, 296, 304, 312, 344, 0,  0},
    {40,          64, 72,      192, 208, 224, 256, 264, 272, 288, 320, 336, 344, 352, 384, 0,  0},
};
/* clang-format on */

static char *read_offsets(const struct ht_subject *subject, struct ht_cpython *python)
{
    enum { FREE_THREADED = 2 };
    uint64_t table[64], offsets[offsetof(struct ht_cpython_layout, c_frame) / sizeof *table];

    if (!ht_subject_read(subject, python->runtime, table, sizeof table) ||
        memcmp(table, "xdebugpy", sizeof *table) != 0)
        return ht_format("this Python 3.%d does not describe its own structures", python->minor);
    if (table[FREE_THREADED])
        return ht_format("free-threaded Python is not supported");
    memcpy(offsets, &python->at, sizeof offsets);
    for (size_t i = 0; i < HT_COUNT(offsets); i++)
        offsets[i] = table[offsets[i] / sizeof *table];
    memcpy(&python->at, offsets, sizeof offsets);
    return NULL;
}

/* Py_Version came with 3.11, and Py_NewRef with 3.10. */
static char *identify(const struct ht_subject *subject, struct ht_cpython *python, uint64_t bias)
{
    const struct ht_image *image = python->image;
    uint64_t version = ht_image_find(image, "Py_Version");

    python->runtime = bias + ht_image_find(image, "_PyRuntime");
    python->code_type = bias + ht_image_find(image, "PyCode_Type");
    if (version && ht_subject_read(subject, bias + version, &version, sizeof version))
        python->minor = (int)(version >> 16 & 0xFF);
    else if (ht_image_find(image, "Py_NewRef"))
        python->minor = OLDEST;
    if (python->minor < OLDEST || python->minor > NEWEST)
        return ht_format("this Python is %s than 3.%d", python->minor > NEWEST ? "newer" : "older",
                         python->minor > NEWEST ? NEWEST : OLDEST);
    python->at = layouts[python->minor - OLDEST];
    return python->minor >= SELF_DESCRIBING ? read_offsets(subject, python) : NULL;
}

/* While a library is being loaded, its code is mapped before its data. */
static bool has_data(const struct ht_subject *subject, const struct ht_region *region)
{
    uint64_t type = ht_image_find(region->image, "PyCode_Type"), head[2];

    return type && ht_subject_read(subject, region->bias + type, head, sizeof head) &&
           head[1] == region->bias + ht_image_find(region->image, "PyType_Type");
}

struct ht_cpython *ht_cpython_find(struct ht_subject *subject)
{
    for (size_t i = 0;
         subject->pid && !subject->python && !subject->python_sought && i < subject->regions.count;
         i++) {
        const struct ht_region *region = &subject->regions.items[i];

        if (strcmp(region->path, subject->executable) != 0 &&
            !ht_starts_with(ht_base_name(region->path), "libpython"))
            continue;
        region = ht_subject_region(subject, region->start);
        if (!ht_image_find(region->image, "Py_IsInitialized"))
            continue;
        if (!has_data(subject, region))
            return NULL;
        subject->python = ht_zalloc(sizeof *subject->python);
        subject->python->image = region->image;
        subject->python->problem = identify(subject, subject->python, region->bias);
    }
    subject->python_sought = true;
    return subject->python;
}

void ht_cpython_free(struct ht_cpython *python)
{
    if (!python)
        return;
    ht_dict_free(&python->codes);
    free(python->problem);
    free(python);
}
