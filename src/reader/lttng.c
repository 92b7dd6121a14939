/* Recognising LTTng's traces. libbabeltrace2 is loaded only once there is one to read. */
#include "reader/lttng.h"

#include "launch/preload.h"
#include "lttng/layout.h"
#include "reader/import.h"
#include "session/text.h"
#include "util/report.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

#define PLUGIN "babeltrace2/plugins/babeltrace-plugin-hetrace.so"
#define SPELL_(name) #name
#define SPELL(name) SPELL_(name)

/* As in THAPI's JOB/HOST/archives/CHUNK/ust/uid/0/64-bit, with one to spare. */
#define MAX_DEPTH 8

/* A folder that was named by mistake may hold a whole file system. */
#define MAX_FRUITLESS 2000

struct search {
    ht_paths found;
    bool has_lttng;
    unsigned depth, fruitless;
};

static bool is_lttng(const char *metadata)
{
    char start[4096] = "";
    uint32_t magic;
    struct stat status;

    if (stat(metadata, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    ht_read_file(metadata, start, sizeof start);
    memcpy(&magic, start, sizeof magic);
    return magic == HT_METADATA_PACKET_MAGIC || strstr(start, "tracer_name = \"lttng");
}

static void search_folder(struct search *search, const char *folder);

static void search_entry(const char *parent, const char *name, void *context)
{
    struct search *search = context;
    char folder[PATH_MAX];
    struct stat status;

    /* A link is followed only at the top, where it may stand for a host. */
    if (name[0] != '.' && search->fruitless < MAX_FRUITLESS &&
        !(ht_has_extension(name, HT_LTTNG_FOLDER) &&
          lstat(ht_path(folder, "%s/%s", parent, name), &status) == 0 && S_ISLNK(status.st_mode)) &&
        (search->depth == 1 ? stat : lstat)(ht_path(folder, "%s/%s", parent, name), &status) == 0 &&
        S_ISDIR(status.st_mode))
        search_folder(search, folder);
}

static void search_folder(struct search *search, const char *folder)
{
    char path[PATH_MAX];

    search->depth++;
    if (!ht_exists(ht_path(path, "%s/metadata", folder))) {
        search->fruitless++;
        if (search->depth <= MAX_DEPTH)
            ht_list(folder, search_entry, search);
    } else if (is_lttng(path)) {
        HT_PUSH(search->found, ht_format("%s", folder));
        search->has_lttng = true;
        search->fruitless = 0;
    } else if (search->depth <= 2) {
        /* One of our hosts: some of its events may have gone to files, and some to LTTng. */
        HT_PUSH(search->found, ht_format("%s", folder));
        ht_list(ht_path(path, "%s/" HT_LTTNG_FOLDER, folder), search_entry, search);
    }
    search->depth--;
}

static void forget(struct search *search)
{
    HT_EACH (folder, search->found)
        free(*folder);
    free(search->found.items);
}

static bool recognises(const char *path)
{
    struct search search = {0};

    search_folder(&search, path);
    forget(&search);
    return search.has_lttng;
}

/* Beside the library that this code is in; or, in the program, among its libraries. */
static ht_babeltrace_import *load_plugin(const char *trace)
{
    char folder[PATH_MAX], path[PATH_MAX];
    Dl_info self;

    if (dladdr((void *)load_plugin, &self) && strstr(ht_base_name(self.dli_fname), ".so") &&
        realpath(self.dli_fname, folder))
        *strrchr(folder, '/') = '\0';
    else if (!ht_library_folder(folder))
        return NULL;

    void *plugin = dlopen(ht_path(path, "%s/" PLUGIN, folder), RTLD_NOW);
    if (!plugin)
        ht_report("cannot read %s, which LTTng wrote: %s", trace,
                  ht_exists(path) ? dlerror() : "hetrace was built without libbabeltrace2");
    return plugin ? (ht_babeltrace_import *)dlsym(plugin, SPELL(HT_BABELTRACE_ENTRY)) : NULL;
}

static int compare_folders(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool convert(const char *path, const char *output)
{
    ht_babeltrace_import *import = load_plugin(path);
    struct search search = {0};

    search_folder(&search, path);
    HT_SORT(search.found, compare_folders);

    bool converted = import && import(&search.found, output);
    forget(&search);
    return converted;
}

static const struct ht_importer lttng_importer = {recognises, convert};
HT_REGISTER(importers, lttng_importer);
