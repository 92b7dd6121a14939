/* libhetrace-lttng.so: the tap that hands every event to LTTng-UST. */
#include "capture/tap.h"
#include "lttng/ending.h"
#include "lttng/probe.h"
#include "reader/classes.h"
#include "session/clock.h"
#include "session/text.h"

#include <link.h>
#include <lttng/ust-fork.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* A session that starts late soon learns whose the streams are. */
#define REINTRODUCE_AFTER 4096

static const char stream_metadata[] =
    "event { name = \"" HT_LTTNG_STREAM_EVENT "\"; id = 32767;\n"
    "    model.emf.uri = \"hetrace:instant?\";\n"
    "    fields := struct { u32 _process; i32 _pid; i32 _tid; i32 _rank; }; };\n";

struct identity {
    uint32_t process;
    int32_t pid, tid, rank;
    uint64_t stream; /* not a field; it also gives readers their slack */
};

static const struct ht_tap_host *host;
static bool launcher_has_session;
static pid_t registered_pid;
static _Atomic bool some_taken, some_refused;

/* Held, with signals blocked, while a probe is made and across a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ht_schema *schemas[HT_MAX_UNITS];
static struct ht_probe *_Atomic probes[HT_EVENT_IDS];
static const struct ht_probe *stream_probe;

/* Units are in the order of their events' ids. */
static const struct ht_event_class *class_of(uint16_t id)
{
    size_t found = 0;

    for (size_t unit = 1; unit < HT_MAX_UNITS && unit < ht_unit_count; unit++) {
        const char *first = strstr(host->units[unit]->metadata, "\n    id = ");

        if (first && strtoul(strchr(first, '=') + 1, NULL, 10) <= id)
            found = unit;
    }
    if (!schemas[found])
        schemas[found] = ht_schema_from_block(host->units[found]->metadata);
    return schemas[found] ? schemas[found]->by_id[id] : NULL;
}

/*
 * Each costs a talk with the daemon and a copy of its labels in the metadata, so only events that
 * happen get one. An exit's comes with its entry's, so as not to count in the call's time.
 */
static void add_probe(uint16_t id)
{
    uint64_t mask = ht_signals_block();

    pthread_mutex_lock(&lock);

    const struct ht_event_class *class = probes[id] ? NULL : class_of(id);
    if (class && class->exit && !probes[id + 1])
        probes[id + 1] = ht_probe_register(class->exit);
    if (class)
        probes[id] = ht_probe_register(class);
    pthread_mutex_unlock(&lock);
    ht_signals_restore(mask);
}

/* A child of a bare clone needs these at once, and its parent may not have made them by then. */
static void add_first_probes(void)
{
    class_of(0);
    HT_EACH (class, schemas[0]->classes) {
        if (ht_list_matches("process runtime module site", (*class)->name))
            add_probe((*class)->id);
    }
}

static void introduce(const struct ht_tapped *event, const struct ht_trailer *trailer)
{
    static __thread struct identity last;
    struct identity now = {event->process, registered_pid, event->tid, event->rank,
                           event->position >> HT_CORRELATION_SHIFT};
    struct ht_record record = {stream_probe->class, (uint8_t *)&now, (uint8_t *)&now.stream, 0};

    if (HT_LIKELY(memcmp(&now, &last, sizeof now) == 0 && event->position % REINTRODUCE_AFTER))
        return;
    now.pid = getpid();
    if (ht_probe_fire(stream_probe, &record, trailer))
        last = now;
}

static void hand_over(const struct ht_tapped *event)
{
    struct ht_session_page *page = host->session->page;
    struct ht_trailer trailer = {(uint32_t)page->job, event->position, host->trace_ns(event->ticks),
                                 0};

    /* A child of a bare clone shares its parent's connection, and must keep off it. */
    if (HT_UNLIKELY(!probes[event->id]) && getpid() == registered_pid) {
        bool fresh = host->trace_ns(ht_clock_ticks(page->uses_counter)) - trailer.time_ns <
                     HT_MILLISECOND / 10;

        add_probe(event->id);

        /* The call has yet to be made. But device work was timed from the earlier moment. */
        const struct ht_event_class *class = probes[event->id] ? probes[event->id]->class : NULL;
        if (fresh && class && class->kind == HT_EVENT_ENTRY && !class->causes_device_work)
            trailer.time_ns = host->trace_ns(ht_clock_ticks(page->uses_counter));
    }

    const struct ht_probe *probe = probes[event->id];
    if (probe) {
        struct ht_record record = {probe->class, event->bytes + probe->class->site_size,
                                   event->bytes + event->size, event->ticks};

        if (probe->class->site_size)
            memcpy(&trailer.site, event->bytes, sizeof trailer.site);
        introduce(event, &trailer);
        if (ht_probe_fire(probe, &record, &trailer)) {
            if (HT_UNLIKELY(!some_taken))
                some_taken = true;
            return;
        }
    }
    if (!some_refused)
        some_refused = true;
    if (launcher_has_session)
        ht_session_lose(page, 1, probe && probe->tracepoint.state ? -ENOBUFS : -ENOTCONN);
}

/* The user's own session may choose among events, but taking none is surely a mistake. */
__attribute__((destructor)) static void warn_if_unheard(void)
{
    if (some_refused && !some_taken && !launcher_has_session)
        host->warn("no LTTng session took any event, so none was kept; enable 'hetrace:*' and the "
                   "APIs' events in one, and start it");
}

/* LTTng makes system calls at which a cancelled thread would end, with its event half written. */
static bool take(const struct ht_tapped *event)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    hand_over(event);
    pthread_setcancelstate(state, NULL);
    return false;
}

/* What liblttng-ust-fork does for fork, unless the program has that library do it. */
static bool ours_to_tell;
static __thread struct {
    uint64_t ours;
    sigset_t theirs;
} masks;

static void before_fork(void)
{
    masks.ours = ht_signals_block();
    pthread_mutex_lock(&lock);
    if (ours_to_tell)
        lttng_ust_before_fork(&masks.theirs);
}

static void after_fork(void (*tell)(sigset_t *))
{
    int saved = errno, state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_unlock(&lock);
    if (ours_to_tell)
        tell(&masks.theirs);
    ht_signals_restore(masks.ours);
    pthread_setcancelstate(state, NULL);
    errno = saved;
}

static void in_parent(void)
{
    after_fork(lttng_ust_after_fork_parent);
}

static void in_child(void)
{
    registered_pid = getpid();
    ht_lttng_watch_main();
    after_fork(lttng_ust_after_fork_child);
}

/*
 * LTTng's destructor drops its sessions, and calls made by later destructors and exit handlers
 * would be lost. LTTng needs no farewell, as after _exit, so the loader is told that it has none.
 */
static int forgo_destructor(struct dl_phdr_info *module, size_t size, void *unused)
{
    ElfW(Dyn) *entry = NULL;
    uintptr_t page = (uintptr_t)getpagesize(), sealed_start = 0, sealed_end = 0;

    (void)size, (void)unused;
    if (!strstr(module->dlpi_name, "/liblttng-ust.so"))
        return 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        if (part->p_type == PT_DYNAMIC && part->p_flags & PF_W)
            entry = (ElfW(Dyn) *)(module->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_GNU_RELRO) {
            sealed_start = (module->dlpi_addr + part->p_vaddr) & -page;
            sealed_end = (module->dlpi_addr + part->p_vaddr + part->p_memsz) & -page;
        }
    }
    if (HT_SYS(mprotect, sealed_start, sealed_end - sealed_start, PROT_READ | PROT_WRITE) < 0)
        return 1;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_FINI_ARRAYSZ)
            entry->d_un.d_val = 0;
    }
    HT_SYS(mprotect, sealed_start, sealed_end - sealed_start, PROT_READ);
    return 1;
}

static int is_fork_wrapper(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(module->dlpi_name, "/liblttng-ust-fork.so") != NULL;
}

HT_EXPORT ht_tap_start HT_LTTNG_ENTRY;

bool HT_LTTNG_ENTRY(const struct ht_tap_host *given, struct ht_tap *tap)
{
    const struct ht_schema *schema = ht_schema_from_block(stream_metadata);
    char path[PATH_MAX];

    host = given;
    registered_pid = getpid();
    ht_lttng_watch_main();

    /* A program may start another with no environment, or on a host that has no launcher. */
    launcher_has_session = getenv(HT_LTTNG_VARIABLE) ||
                           ht_exists(ht_path(path, "%s/" HT_LTTNG_FOLDER, host->session->folder));
    if (!(stream_probe = ht_probe_register(schema->classes.items[0]))) {
        host->warn("this LTTng-UST does not take hetrace's events, so they go to files");
        return false;
    }
    ours_to_tell = !dl_iterate_phdr(is_fork_wrapper, NULL);
    dl_iterate_phdr(forgo_destructor, NULL);
    pthread_atfork(before_fork, in_parent, in_child);
    if (launcher_has_session && !stream_probe->tracepoint.state) {
        host->warn("a process did not reach the LTTng session, so its events go to files");
        return false;
    }
    add_first_probes();
    tap->event = take;
    return true;
}
