/* Reading a process through /proc and process_vm_readv. */
#include "inspect/subject.h"

#include "inspect/cpython.h"
#include "inspect/procfs.h"
#include "schema/packet.h"
#include "session/clock.h"
#include "session/job.h"
#include "session/sys.h"
#include "session/text.h"

#include <string.h>
#include <unistd.h>

#define PAGE 4096U

/* Reading the map holds up the program's own mmap, so a stray address must not do so often. */
#define REGIONS_LIFE (2 * HT_SECOND)
#define REGIONS_LIFE_ON_A_MISS (50 * HT_MILLISECOND)

static struct page {
    uint64_t address, turn;
    char bytes[PAGE];
} pages[32];
static uint64_t turn = 1;

bool ht_subject_gather(const struct ht_subject *subject, const struct iovec *pieces, size_t count,
                       void *data, size_t size)
{
    return process_vm_readv(subject->through, &(struct iovec){data, size}, 1, pieces, count, 0) ==
           (ssize_t)size;
}

bool ht_subject_read(const struct ht_subject *subject, uint64_t address, void *data, size_t size)
{
    return ht_subject_gather(subject, &(struct iovec){(void *)address, size}, 1, data, size);
}

bool ht_subject_peek(const struct ht_subject *subject, uint64_t address, void *data, size_t size)
{
    for (char *to = data; size;) {
        struct page *page = &pages[address / PAGE % HT_COUNT(pages)];
        size_t offset = address % PAGE, part = HT_MIN(size, PAGE - offset);

        if (page->turn != turn || page->address != address - offset) {
            page->address = address - offset;
            page->turn = ht_subject_read(subject, page->address, page->bytes, PAGE) ? turn : 0;
            if (!page->turn)
                return false;
        }
        to = mempcpy(to, page->bytes + offset, part);
        address += part;
        size -= part;
    }
    return true;
}

void ht_subject_drop_pages(void)
{
    turn++;
}

uint64_t ht_subject_word(const struct ht_subject *subject, uint64_t address)
{
    uint64_t word;

    return ht_subject_peek(subject, address, &word, sizeof word) ? word : 0;
}

static void forget_regions(struct ht_subject *subject)
{
    HT_EACH (region, subject->regions)
        free(region->path);
    subject->regions.count = 0;
}

/* Each line is "start-end rwxp offset device inode path". */
static void parse_regions(struct ht_subject *subject, const char *maps)
{
    forget_regions(subject);
    for (const char *end; (end = strchr(maps, '\n')); maps = end + 1) {
        char *at;
        struct ht_region region = {.start = strtoull(maps, &at, 16)};

        region.end = strtoull(at + 1, &at, 16);
        if (end - at < 6 || at[3] != 'x')
            continue;
        region.offset = strtoull(at + 5, &at, 16);
        region.inode = strtoull(at + 1 + strcspn(at + 1, " \n"), &at, 10);
        at += strspn(at, " ");
        region.path = ht_copy_text(at, strcspn(at, "\n"));
        HT_PUSH(subject->regions, region);
    }
    subject->python_sought = false;
}

static bool read_regions(struct ht_subject *subject, uint64_t life)
{
    uint64_t now = ht_monotonic_ns();

    if (!subject->pid || (subject->regions_ns && now - subject->regions_ns < life))
        return false;

    /* Samples may still be waiting from a process that has just ended or called exec. */
    char *maps = ht_proc_read(subject->through, "maps", NULL);
    if (ht_subject_is_same(subject))
        parse_regions(subject, maps);
    free(maps);
    subject->regions_ns = now;
    return true;
}

void ht_subject_refresh(struct ht_subject *subject)
{
    read_regions(subject, REGIONS_LIFE);
}

static int compare_with_region(const void *key, const void *item)
{
    const struct ht_region *region = item;
    uint64_t address = *(const uint64_t *)key;

    return (address >= region->end) - (address < region->start);
}

static struct ht_region *find_region(struct ht_subject *subject, uint64_t address)
{
    struct ht_region *region = NULL;
    char range[PATH_MAX];

    do {
        if (subject->regions.count)
            region = bsearch(&address, subject->regions.items, subject->regions.count,
                             sizeof *region, compare_with_region);
    } while (!region && read_regions(subject, REGIONS_LIFE_ON_A_MISS));
    if (region && !region->image) {
        ht_path(range, "%llx-%llx", (unsigned long long)region->start,
                (unsigned long long)region->end);
        region->image = ht_images_open(subject->images, subject->through, range, region->inode,
                                       region->path[0] ? region->path : "[generated code]");
        region->bias = ht_image_bias(region->image, region->start, region->offset);
    }
    return region;
}

/* Whether another file has been loaded where the region's was. Unloading alone does not count. */
static bool is_replaced(const struct ht_subject *subject, const struct ht_region *region)
{
    const struct ht_image *image = region->image;
    char now[HT_IMAGE_MARK];

    return image->mark_size &&
           ht_subject_read(subject, region->bias + image->mark_address, now, image->mark_size) &&
           memcmp(now, image->mark, image->mark_size) != 0;
}

/* A plugin takes the place of an unloaded one with no sign to us, so each stack checks again. */
const struct ht_region *ht_subject_region(struct ht_subject *subject, uint64_t address)
{
    struct ht_region *region = find_region(subject, address);

    if (!region || !subject->pid || region->checked >= turn)
        return region;
    region->checked = turn;
    if (!is_replaced(subject, region))
        return region;
    read_regions(subject, 0);
    region = find_region(subject, address);

    /* If it still differs, the file is not what was loaded, and reading the map again is no use. */
    if (region && is_replaced(subject, region))
        region->checked = UINT64_MAX;
    return region;
}

/* The launcher's rules, on that process's environment. */
static int rank_of(pid_t pid)
{
    size_t size;
    char *text = ht_proc_read(pid, "environ", &size);
    HT_VECTOR(char *) variables = {0};

    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        HT_PUSH(variables, text + at);
    HT_PUSH(variables, NULL);

    int rank = ht_job_rank_in(variables.items);
    free(variables.items);
    free(text);
    return rank;
}

static pid_t live_thread(pid_t pid)
{
    ht_pids threads = {0};
    pid_t found = pid;

    ht_proc_threads(pid, &threads);
    HT_EACH (tid, threads) {
        if (ht_proc_has_memory(*tid)) {
            found = *tid;
            break;
        }
    }
    free(threads.items);
    return found;
}

int ht_subject_open(struct ht_subject *subject, struct ht_images *images, pid_t pid)
{
    char path[PATH_MAX], name[PATH_MAX];
    uint64_t vector[128] = {0};
    pid_t tid = live_thread(pid);
    long size = ht_read_file(ht_path(path, "/proc/%d/auxv", tid), (char *)vector, sizeof vector);

    *subject =
        (struct ht_subject){.pid = pid, .through = tid, .rank = HT_NO_RANK, .images = images};
    for (size_t i = 0; i < HT_COUNT(vector) && vector[i]; i += 2) {
        if (vector[i] == AT_RANDOM)
            subject->random_address = vector[i + 1];
    }

    /* The files of a process that is ending pass to root. */
    if (!subject->random_address)
        return size == -EACCES && ht_proc_has_memory(tid) ? -EACCES : -ESRCH;
    if (!ht_subject_read(subject, subject->random_address, subject->random, sizeof subject->random))
        return errno == EFAULT ? -ESRCH : -errno;

    ssize_t length = readlink(ht_path(path, "/proc/%d/exe", tid), name, sizeof name);
    subject->executable = ht_copy_text(name, (size_t)HT_MAX(length, 0));
    subject->own_pid = ht_proc_own_id(pid).id;
    subject->rank = rank_of(tid);
    return 0;
}

void ht_subject_open_dead(struct ht_subject *subject, struct ht_images *images, const char *maps)
{
    *subject = (struct ht_subject){.rank = HT_NO_RANK, .images = images};
    parse_regions(subject, maps);
}

void ht_subject_close(struct ht_subject *subject)
{
    forget_regions(subject);
    free(subject->regions.items);
    free(subject->executable);
    ht_cpython_free(subject->python);
}

bool ht_subject_is_of_job(const struct ht_subject *subject)
{
    return !ht_is_job_launcher(subject->executable) &&
           !ht_list_matches("hetrace hetrace-sampler hetrace-telemetry iprof",
                            ht_base_name(subject->executable));
}

bool ht_subject_is_same(const struct ht_subject *subject)
{
    uint64_t now[HT_COUNT(subject->random)];

    return ht_subject_read(subject, subject->random_address, now, sizeof now) &&
           memcmp(now, subject->random, sizeof now) == 0;
}

bool ht_subject_follow(struct ht_subject *subject)
{
    if (ht_subject_is_same(subject))
        return true;
    subject->through = live_thread(subject->pid);
    return ht_subject_is_same(subject);
}

char *ht_subject_refusal(int error)
{
    long scope = ht_proc_setting("yama/ptrace_scope");

    if (error == -EACCES)
        return ht_format("it is another user's, is setuid, or has made itself undumpable");
    if (error == -EPERM && scope > 0)
        return ht_format("kernel.yama.ptrace_scope is %ld", scope);
    return ht_format("process_vm_readv gives \"%s\", as under a container's seccomp filter",
                     strerror(-error));
}
