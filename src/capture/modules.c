/* Walking the loader's list of modules. */
#include "capture/modules.h"

#include "session/sys.h"

#include <pthread.h>

#define FORK_PATIENCE_MS 200

static const struct link_map *last_at_start;
static bool late;

/* glibc's fork keeps the lock of dl_iterate_phdr as it is, so no thread of ours may hold it then.
 */
static _Atomic int walkers, forks;

static struct {
    const struct link_map *caller, *runtime;
} settled[64];
static size_t settled_count;

const struct link_map *ht_first_module(void)
{
    return _r_debug.r_map;
}

static const struct link_map *core(void)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        if (module->l_ld == _DYNAMIC)
            return module;
    }
    return NULL;
}

struct ht_definition ht_find_from(const struct link_map *first, const char *name)
{
    HT_EACH_MODULE (module, first) {
        void *address = ht_module_is_ours(module) ? NULL : ht_elf_symbol(module, name);

        if (address)
            return (struct ht_definition){address, module};
    }
    return (struct ht_definition){0};
}

/* What the loader would search after our exports starts behind this. */
static const struct link_map *front(void)
{
    return late ? ht_first_module() : core();
}

struct ht_definition ht_find_next(const char *name)
{
    return ht_find_from(front()->l_next, name);
}

void *ht_next(const char *name, void *_Atomic *cache)
{
    /* No lock: the walk ends at libc, and nothing before that is ever unloaded. */
    if (!*cache) {
        void *next = ht_find_next(name).address;

        *cache = next ? next : ht_find_from(ht_first_module()->l_next, name).address;
    }
    return *cache;
}

static void wait_for_zero(const _Atomic int *count)
{
    for (int ms = 0; *count > 0 && ms < FORK_PATIENCE_MS; ms++)
        ht_sleep(HT_MILLISECOND);
}

static void before_fork(void)
{
    forks++;
    wait_for_zero(&walkers);
}

static void after_fork_in_parent(void)
{
    forks--;
}

static void after_fork_in_child(void)
{
    forks = walkers = 0;
}

static bool is_needed_earlier(const struct link_map *module)
{
    const struct link_map *earlier = module->l_prev;

    while (earlier && !ht_elf_needs(earlier, module))
        earlier = earlier->l_prev;
    return earlier;
}

bool ht_modules_came_late(void)
{
    return late;
}

void ht_modules_start(void)
{
    const struct link_map *libc = ht_find_from(ht_first_module(), "gnu_get_libc_version").module;

    late = libc && !ht_module_is_behind_us(libc);

    /* Nothing that came before it needs the first library that the program opened by itself. */
    HT_EACH_MODULE (module, late ? libc : ht_first_module()) {
        if (late && module != libc && !is_needed_earlier(module))
            break;
        last_at_start = module;
    }
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

struct job {
    void (*work)(void *context);
    void *context;
    uint64_t unloaded;
};

static int run_job(struct dl_phdr_info *info, size_t size, void *pointer)
{
    struct job *job = pointer;

    (void)size;
    job->unloaded = info->dlpi_subs;
    if (job->work)
        job->work(job->context);
    return 1;
}

/*
 * dl_iterate_phdr holds the lock on the list, which is recursive. It is not the loader's main lock,
 * held while constructors run, so the workers of a parallel region in a constructor get through.
 */
static void run_locked(struct job *job)
{
    uint64_t mask = ht_signals_block();

    walkers++;
    if (forks > 0) {
        walkers--;
        wait_for_zero(&forks);
        walkers++;
    }
    dl_iterate_phdr(run_job, job);
    walkers--;
    ht_signals_restore(mask);
}

void ht_with_modules(void (*work)(void *context), void *context)
{
    run_locked(&(struct job){work, context, 0});
}

uint64_t ht_modules_unloaded(void)
{
    struct job job = {0};

    run_locked(&job);
    return job.unloaded;
}

struct search {
    uintptr_t address;
    const void *dynamic;
    struct ht_extent extent;
};

static int contains(struct dl_phdr_info *info, size_t size, void *pointer)
{
    struct search *search = pointer;
    struct ht_extent extent = {UINTPTR_MAX, 0, info->dlpi_phdr, info->dlpi_phnum};

    (void)size;
    for (const ElfW(Phdr) *h = extent.headers; h < extent.headers + extent.header_count; h++) {
        if (h->p_type == PT_DYNAMIC)
            search->dynamic = (const void *)(info->dlpi_addr + h->p_vaddr);
        if (h->p_type == PT_LOAD) {
            extent.start = HT_MIN(extent.start, info->dlpi_addr + h->p_vaddr);
            extent.end = HT_MAX(extent.end, info->dlpi_addr + h->p_vaddr + h->p_memsz);
        }
    }
    search->extent = extent;
    return search->address >= extent.start && search->address < extent.end;
}

const struct link_map *ht_module_at(uintptr_t address, struct ht_extent *extent)
{
    struct search search = {.address = address};

    if (!dl_iterate_phdr(contains, &search))
        return NULL;
    if (extent)
        *extent = search.extent;
    HT_EACH_MODULE (module, ht_first_module()) {
        if (module->l_ld == search.dynamic)
            return module;
    }
    return NULL;
}

bool ht_module_is_ours(const struct link_map *module)
{
    return module && (module->l_ld == _DYNAMIC || ht_elf_symbol(module, "hetrace_private_stubs"));
}

static bool is_at_or_before(const struct link_map *module, const struct link_map *last)
{
    for (; last; last = last->l_prev) {
        if (last == module)
            return true;
    }
    return false;
}

bool ht_module_came_with_program(const struct link_map *module)
{
    return is_at_or_before(module, last_at_start);
}

bool ht_module_is_behind_us(const struct link_map *module)
{
    return module && !is_at_or_before(module, front());
}

static bool is_among(const struct link_map *module, const struct link_map **list, size_t count)
{
    while (count--) {
        if (list[count] == module)
            return true;
    }
    return false;
}

struct ht_definition ht_find_in_scope(const struct link_map *module, const char *name)
{
    const struct link_map *queue[256] = {module};
    size_t count = module ? 1 : 0;

    for (size_t i = 0; i < count; i++) {
        void *address = ht_module_is_ours(queue[i]) ? NULL : ht_elf_symbol(queue[i], name);

        if (address)
            return (struct ht_definition){address, queue[i]};
        HT_EACH_MODULE (library, ht_first_module()) {
            if (count < HT_COUNT(queue) && ht_elf_needs(queue[i], library) &&
                !is_among(library, queue, count))
                queue[count++] = library;
        }
    }
    return (struct ht_definition){0};
}

static bool is_bound_into(const char *name, void **word, void *runtime)
{
    void *address = ht_elf_symbol(runtime, name);

    return address && address == *word;
}

/* Whether `caller` is this copy of the runtime, or already uses it for what we do not trace. */
static bool uses(const struct link_map *caller, const struct link_map *runtime)
{
    for (size_t i = 0; i < settled_count; i++) {
        if (settled[i].caller == caller && settled[i].runtime == runtime)
            return true;
    }
    return caller == runtime || ht_elf_each_import(caller, is_bound_into, (void *)runtime);
}

struct ht_definition ht_find_for(const struct link_map *caller, const char *name, bool *unsure)
{
    struct ht_definition first = ht_find_next(name);

    *unsure = false;
    if (!first.address || !caller || ht_module_came_with_program(first.module) ||
        !ht_find_from(first.module->l_next, name).address)
        return first;

    /* Python wheels each bring their own libgomp, and mixing two in one region would break it. */
    for (struct ht_definition copy = first; copy.address;
         copy = ht_find_from(copy.module->l_next, name)) {
        if (uses(caller, copy.module))
            return copy;
    }

    struct ht_definition own = ht_find_in_scope(caller, name);
    *unsure = true;
    return own.address ? own : first;
}

void ht_modules_settle(const struct link_map *caller, const struct link_map *runtime)
{
    if (settled_count < HT_COUNT(settled)) {
        settled[settled_count].caller = caller;
        settled[settled_count++].runtime = runtime;
    }
}

void ht_modules_unsettle(void)
{
    settled_count = 0;
}
