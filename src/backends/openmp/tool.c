/* Becoming the OpenMP runtime's tool, unless the program has one of its own. */
#include "backends/openmp/ompt.h"
#include "capture/modules.h"
#include "session/text.h"

#include <stdlib.h>

/* ompt_start_tool_result_t */
struct tool {
    int (*initialize)(void *(*lookup)(const char *name), int initial_device, ht_ompt_data *data);
    void (*finalize)(ht_ompt_data *data);
    ht_ompt_data data;
};

struct surroundings {
    void *(*next_tool)(unsigned version, const char *runtime);
    bool thread_sanitizer, offloads;
};

static void survey(void *pointer)
{
    struct surroundings *found = pointer;

    found->next_tool = ht_find_next("ompt_start_tool").address;
    found->thread_sanitizer = ht_find_from(ht_first_module(), "__tsan_init").address;
    found->offloads = ht_find_next("__tgt_register_lib").address;
}

/* `start` comes as any address in the runtime. */
static void locate_runtime(void *pointer)
{
    struct ht_ompt_runtime *runtime = pointer;
    struct ht_extent extent;
    const struct link_map *module = ht_module_at(runtime->start, &extent);

    if (module)
        *runtime = (struct ht_ompt_runtime){extent.start, extent.end,
                                            (uintptr_t)ht_elf_symbol(module, "GOMP_single_start"),
                                            (uintptr_t)ht_elf_symbol(module, "__kmpc_single")};
}

static int initialize(void *(*lookup)(const char *name), int initial_device, ht_ompt_data *data)
{
    ht_ompt_set_callback *set = lookup("ompt_set_callback");
    struct ht_ompt_runtime runtime = {.start = (uintptr_t)lookup};

    (void)initial_device, (void)data;
    if (set) {
        ht_with_modules(locate_runtime, &runtime);
        ht_ompt_register_host(set, &runtime);
        ht_ompt_register_target(set);
    }
    return set != NULL;
}

static void finalize(ht_ompt_data *data)
{
    struct surroundings found;

    (void)data;
    ht_with_modules(survey, &found);
    if (found.offloads && !ht_ompt_saw_device())
        ht_warn("libomptarget reported no device, so target regions are not traced; it needs "
                "LLVM 17 or later, and libomp.so's folder in LD_LIBRARY_PATH");
}

void *ht_tool_ompt_start_tool(unsigned version, const char *runtime)
{
    static struct tool tool = {initialize, finalize, 0};
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");
    struct surroundings found;

    ht_with_modules(survey, &found);

    /* A runtime takes one tool. Under ThreadSanitizer it loads one that prevents false reports. */
    void *theirs = found.next_tool ? found.next_tool(version, runtime) : NULL;
    if (!ht_process_traces_unit(HT_UNIT_ompt))
        return theirs;
    if (!theirs && !(libraries && libraries[0]) && !found.thread_sanitizer)
        return &tool;
    ht_warn("the program has an OpenMP tool of its own, so OpenMP is not traced");
    return theirs;
}
