/* Finding a CUPTI that suits the program and the driver. */
#include "backends/cuda/cuda.h"
#include "backends/cuda/cupti_parts.h"
#include "capture/modules.h"
#include "session/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define OLDEST_MAJOR 12
#define NEWEST_KNOWN_MAJOR 13
#define MAX_REFUSALS 8

struct ht_cupti ht_cupti;

/* Not on the stack, which may be a small one. One thread searches at a time. */
static struct {
    char loaded[PATH_MAX];   /* a CUPTI that is in the process already */
    char runtime[PATH_MAX];  /* the folder of the CUDA runtime */
    char packages[PATH_MAX]; /* Python's folder of packages */
    char path[PATH_MAX];
    int runtime_major;

    int (*subscribe)(void);
    char *reason;
    void *refused[MAX_REFUSALS];
    size_t refusals;
    bool found, over;
} search;

const char *ht_cupti_error_name(int result)
{
    const char *name = NULL;

    return ht_cupti.GetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "error";
}

static void *base_of(const void *function)
{
    Dl_info place = {0};

    dladdr(function, &place);
    return place.dli_fbase;
}

bool ht_cupti_has_function(const void *function)
{
    return base_of(function) == base_of(ht_cupti.Subscribe);
}

/* A library in NVIDIA's wheels tells best which of several folders of packages has them. */
static void note_packages(const char *path)
{
    const char *end = strstr(path, "-packages/");

    if (end && (!search.packages[0] || ht_starts_with(end, "-packages/nvidia/")))
        ht_path(search.packages, "%.*s-packages", (int)(end - path), path);
}

static void survey(void *unused)
{
    (void)unused;
    HT_EACH_MODULE (module, ht_first_module()) {
        const char *name = ht_elf_name(module), *path = module->l_name;

        note_packages(path);
        if (ht_starts_with(name, "libcupti") && !search.loaded[0])
            ht_path(search.loaded, "%s", path);
        if (ht_starts_with(name, "libcudart.so.")) {
            ht_path(search.runtime, "%.*s.", (int)(ht_base_name(path) - path), path);
            search.runtime_major = (int)strtol(name + strlen("libcudart.so."), NULL, 10);
        }
    }
}

/* Returns the name of a function that the library lacks, or NULL. */
static const char *bind(void *library)
{
#define BIND(name, ...)                                                                            \
    if (!(ht_cupti.name = HT_NEXT(dlsym)(library, "cupti" #name)))                                 \
        return "cupti" #name;

    HT_CUPTI_FUNCTIONS(BIND)
    ht_cupti.GetVersion(&ht_cupti.version);
    return NULL;
}

/* A library that refuses stays loaded, since it may have started threads. */
static void try_library(const char *path)
{
    void *library = search.over || !path[0] ? NULL : dlopen(path, RTLD_LAZY);

    for (size_t i = 0; i < search.refusals; i++)
        library = library == search.refused[i] ? NULL : library;
    if (!library)
        return;

    const char *lack = bind(library);
    int result = lack ? CUPTI_SUCCESS : search.subscribe();
    search.found = !lack && result == CUPTI_SUCCESS;
    if (lack && !search.refusals)
        snprintf(search.reason, HT_CUPTI_REASON_SIZE, "%.150s has no %s", path, lack);
    else if (!search.found && !search.refusals)
        snprintf(search.reason, HT_CUPTI_REASON_SIZE, "%.150s refuses with %.60s (%d)", path,
                 ht_cupti_error_name(result), result);
    search.refused[search.refusals++] = library;

    /* Another tool has the driver, and would have it from any other CUPTI too. */
    search.over = search.found || search.refusals == MAX_REFUSALS ||
                  result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static void try_in(const char *root, const char *folder, int major)
{
    if (root && root[0])
        try_library(ht_path(search.path, "%s/%s/libcupti.so.%d", root, folder, major));
}

static void try_wheels(int major)
{
    char folder[48];

    snprintf(folder, sizeof folder, "nvidia/cu%d/lib", major);
    try_in(search.packages, folder, major);
    try_in(search.packages, "nvidia/cuda_cupti/lib", major);
}

static void try_major(int major)
{
    /* A toolkit's lib64 is a link to targets/MACHINE/lib, and its runtime is loaded by either. */
    static const char *const near_runtime[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                               "../../../extras/CUPTI/lib64"};
    static const char *const in_toolkit[] = {"extras/CUPTI/lib64", "lib64", "lib"};
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};

    for (size_t i = 0; i < HT_COUNT(near_runtime); i++)
        try_in(search.runtime, near_runtime[i], major);
    try_wheels(major);
    try_library(ht_path(search.path, "libcupti.so.%d", major));
    for (size_t i = 0; i < HT_COUNT(toolkits); i++) {
        for (size_t j = 0; j < HT_COUNT(in_toolkit); j++)
            try_in(toolkits[i], in_toolkit[j], major);
    }
}

/* A driver runs the CUPTI of its own major version, and older ones. */
static void try_installed(void)
{
    int version = 0;

    if (ht_cuda_real.cuDriverGetVersion)
        ht_cuda_real.cuDriverGetVersion(&version);

    int newest = version > 0 ? HT_MIN(version / 1000, 99) : NEWEST_KNOWN_MAJOR;
    if (search.runtime_major && search.runtime_major <= newest)
        try_major(search.runtime_major);

    /* A package that is imported later will load its wheel's, which should find no other there. */
    for (int major = newest; major >= OLDEST_MAJOR; major--)
        try_wheels(major);
    for (int major = newest; major >= OLDEST_MAJOR; major--) {
        if (major != search.runtime_major)
            try_major(major);
    }
}

bool ht_cupti_find(int (*subscribe)(void), const void *programs, char reason[HT_CUPTI_REASON_SIZE])
{
    const char *chosen = getenv("HETRACE_CUPTI");
    Dl_info place = {0};

    search.subscribe = subscribe;
    search.reason = reason;
    snprintf(reason, HT_CUPTI_REASON_SIZE, "CUPTI was not found (HETRACE_CUPTI can name it)");
    ht_with_modules(survey, NULL);

    /* Two copies of CUPTI cannot share the driver, so one that the program has is the only one. */
    if (programs && dladdr(programs, &place))
        try_library(place.dli_fname);
    else if (chosen && chosen[0])
        try_library(chosen);
    else if (search.loaded[0])
        try_library(search.loaded);
    else
        try_installed();
    dlerror();
    return search.found;
}
