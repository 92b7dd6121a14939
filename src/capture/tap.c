/* Loading taps, and showing them events. */
#include "capture/tap.h"

#include "capture/call.h"
#include "capture/modules.h"
#include "capture/spare_stack.h"
#include "session/text.h"

#include <dlfcn.h>

#define TOOL_ENTRY "hetrace_tool_initialize"
#define SPELL_(name) #name
#define SPELL(name) SPELL_(name)

/* Tools come first, as they may keep an event from the transport. */
enum { TOOLS, TRANSPORT, TAPS };

static struct ht_tap taps[TAPS];
static _Atomic bool started[TAPS], active[TAPS];

static void mute(bool muted)
{
    struct ht_writer *writer = ht_writer();

    if (writer) {
        writer->muted = muted;
        ht_writer_forget_sites(writer);
    }
}

struct search {
    const char *name;
    void **found;
    size_t count, most;
};

static void search_all(void *pointer)
{
    struct search *search = pointer;

    HT_EACH_MODULE (module, ht_first_module()) {
        if (search->count < search->most &&
            (search->found[search->count] = ht_elf_symbol(module, search->name)))
            search->count++;
    }
}

static size_t definitions(const char *name, void **found, size_t most)
{
    struct search search = {name, found, 0, most};

    ht_with_modules(search_all, &search);
    return search.count;
}

static void *find(const char *name)
{
    void *found;

    return definitions(name, &found, 1) ? found : NULL;
}

static bool start(int which, ht_tap_start *entry)
{
    static const struct ht_tap_host host = {
        ht_units, &ht_process.session, &ht_process.config, ht_warn, ht_trace_ns, mute, definitions};

    if (!entry || !entry(&host, &taps[which]))
        return false;
    active[which] = true;
    for (struct ht_writer *writer = ht_writers(); writer; writer = writer->next) {
        writer->kept_ticks = writer->last_ticks;
        writer->tapped = true;
    }
    ht_sites_forget();
    return true;
}

static void *load(const char *path, const char *consequence)
{
    void *handle = HT_NEXT(dlopen)(path, RTLD_NOW | RTLD_NODELETE);

    if (!handle)
        ht_warn("%.180s; %s", dlerror(), consequence);
    return handle;
}

/* The folder of the libraries that are not for preloading, which holds the core or is below it. */
static void find_parts(void *folder)
{
    const char *self = ht_module_at((uintptr_t)find_parts, NULL)->l_name;
    char program[PATH_MAX] = "";

    /* A sampler has the core linked in, and lies in that folder itself. */
    if (!self[0]) {
        HT_SYS(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
        self = program;
    }

    const char *name = ht_base_name(self);
    ht_path(folder, "%.*s%s", (int)(name - self), self,
            program[0] || strstr(name, "-core") ? "" : "hetrace/");
}

void ht_taps_start_transport(void)
{
    char folder[PATH_MAX], path[PATH_MAX];

    if (!ht_process.config.through_lttng || !ht_process.session.page ||
        atomic_exchange(&started[TRANSPORT], true))
        return;

    int saved = errno;
    mute(true);
    ht_with_modules(find_parts, folder);
    if (load(ht_path(path, "%slibhetrace-lttng.so", folder), "events go to files, not to LTTng") &&
        start(TRANSPORT, find(SPELL(HT_LTTNG_ENTRY))))
        ht_process.storing = false;
    mute(false);
    errno = saved;
}

bool ht_tools_present(void)
{
    return ht_process.config.tools[0] || find(TOOL_ENTRY);
}

/* A tool finds the library that it is linked with even where the loader would not look. */
static void load_buffer_library(void)
{
    char folder[PATH_MAX], path[PATH_MAX];

    ht_with_modules(find_parts, folder);
    if (!HT_NEXT(dlopen)(ht_path(path, "%s../libhetrace-buffer.so.1", folder),
                         RTLD_NOW | RTLD_NODELETE))
        dlerror();
}

void ht_taps_start_tools(void)
{
    char path[PATH_MAX];

    if (!ht_process.session.page || !ht_process.config.apis || !ht_tools_present() ||
        atomic_exchange(&started[TOOLS], true))
        return;

    int saved = errno;
    mute(true);
    if (ht_process.config.tools[0] && !find(SPELL(HT_TOOLS_ENTRY)))
        load_buffer_library();
    for (const char *list = ht_process.config.tools; ht_next_path(&list, path);) {
        void *handle = load(path, "that tool is left out");

        if (handle && !HT_NEXT(dlsym)(handle, TOOL_ENTRY) && dlerror())
            ht_warn("%.150s is no tool: it does not export " TOOL_ENTRY, path);
    }
    if (!start(TOOLS, find(SPELL(HT_TOOLS_ENTRY))) && find(TOOL_ENTRY) &&
        !find(SPELL(HT_TOOLS_ENTRY)))
        ht_warn("a tool is left out, since it is not linked with -lhetrace-buffer");
    mute(false);
    errno = saved;
}

/* The loader ends a preloaded library right after the program, and so before any tool. */
__attribute__((destructor)) static void finish_tools(void)
{
    if (active[TOOLS]) {
        ht_process_drain();
        mute(true);
        taps[TOOLS].finish();
        mute(false);
    }
}

bool ht_taps_any(void)
{
    return active[TOOLS] || active[TRANSPORT];
}

bool ht_taps_want(const struct ht_function *function)
{
    return active[TOOLS] && !(function->flags & HT_SILENT) && taps[TOOLS].wants(function);
}

void ht_taps_launched(uint64_t correlation)
{
    if (active[TOOLS])
        HT_KEEPING_ERRNO(taps[TOOLS].launched(correlation));
}

bool ht_taps_want_detail(enum ht_tap_detail detail)
{
    return active[TOOLS] && taps[TOOLS].wants_detail(detail);
}

void ht_taps_allocated(int32_t agent)
{
    if (active[TOOLS])
        taps[TOOLS].allocated(agent);
}

static void show(void *pointer)
{
    struct ht_tapped *event = pointer;

    if (active[TOOLS] && !taps[TOOLS].event(event))
        event->withheld = true;
    if (active[TRANSPORT] && !event->withheld)
        taps[TRANSPORT].event(event);
}

bool ht_taps_show(const struct ht_writer *writer, const uint8_t *start)
{
    uint16_t header;

    memcpy(&header, start, sizeof header);
    start += header & HT_EVENT_FAR ? HT_EVENT_FAR_SIZE : HT_EVENT_NEAR_SIZE;

    struct ht_tapped event = {
        .id = header >> 1,
        .bytes = start,
        .size = (size_t)(writer->cursor - start),
        .ticks = writer->last_ticks,
        .position = ht_stream_position(writer),
        .withheld = writer->withheld,
        .process = writer->process,
        .tid = writer->tid,
        .rank = ht_process.rank,
    };
    ht_on_ample_stack(show, &event);
    return !event.withheld;
}
