/* Walking the loader's list of modules. */
#include "capture/modules.h"

#include "session/sys.h"
#include "session/text.h"

#include <pthread.h>

#define FORK_PATIENCE_MS 200

static const struct link_map *last_at_start;
static bool late, under_valgrind;

/* glibc's fork keeps the lock of dl_iterate_phdr as it is, so no thread of ours may hold it then.
 */
static _Atomic int walkers, forks;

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
        void *address = ht_elf_symbol(module, name);

        if (address && !ht_module_is_ours(module))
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

bool ht_modules_under_valgrind(void)
{
    return under_valgrind;
}

void ht_modules_survey(void)
{
    if (last_at_start)
        return;

    const struct link_map *libc = ht_find_from(ht_first_module(), "gnu_get_libc_version").module;
    late = libc && !ht_module_is_behind_us(libc);

    /* Nothing that came before it needs the first library that the program opened by itself. */
    HT_EACH_MODULE (module, late ? libc : ht_first_module()) {
        if (late && module != libc && !is_needed_earlier(module))
            break;
        last_at_start = module;
        under_valgrind |= ht_starts_with(ht_base_name(module->l_name), "vgpreload_core");
    }
}

void ht_modules_start(void)
{
    ht_modules_survey();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

struct job {
    void (*work)(void *context);
    void *context;
    struct ht_module_counts counts;
};

static int run_job(struct dl_phdr_info *info, size_t size, void *pointer)
{
    struct job *job = pointer;

    (void)size;
    job->counts = (struct ht_module_counts){info->dlpi_adds, info->dlpi_subs};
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
    run_locked(&(struct job){.work = work, .context = context});
}

struct ht_module_counts ht_modules_count(void)
{
    struct job job = {0};

    run_locked(&job);
    return job.counts;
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

struct ht_definition ht_find_at_start(const struct link_map *first, const char *name,
                                      const char *version)
{
    HT_EACH_MODULE (module, ht_module_came_with_program(first) ? first : NULL) {
        void *address = ht_elf_symbol_in(module, name, version);

        if (address && !ht_module_is_ours(module))
            return (struct ht_definition){address, module};
        if (module == last_at_start)
            break;
    }
    return (struct ht_definition){0};
}

bool ht_module_is_behind_us(const struct link_map *module)
{
    return module && !is_at_or_before(module, front());
}
