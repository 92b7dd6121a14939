/*
 * Comparing the data of repeated copies. No trace of calls can show that another thread, a kernel
 * or another process has rewritten the host's memory, so the tracer looks. It takes a checksum
 * after three copies of one range in a row: the 2nd to 4th, the 8th to 10th, the 32nd to 34th and
 * so on. Checksums stay in memory, and the trace gets one bit for each comparison.
 */
#include "capture/repeats.h"

#include "capture/family.h"
#include "capture/process.h"
#include "capture/readable.h"
#include "generated/repeats.h"
#include "session/clock.h"

#include <sys/auxv.h>

#define RANGE_BITS 8
#define COPIES_A_CHECK 3
#define PIECE ((uint64_t)64 << 10)

/* Checksums may take this much processor time, and a hundredth of the time since the first. */
#define ALLOWANCE_NS (100 * HT_MILLISECOND)

/* A usual speed. A checksum that there is no time to finish at this speed is not begun. */
#define BYTES_A_NS 2

/* In an entry of /proc/self/pagemap (the kernel's admin-guide/mm/pagemap.rst). */
#define PAGE_PRESENT (UINT64_C(1) << 63)

struct copy {
    const char *host;
    uint64_t bytes;
    bool is_there;
};

struct range {
    const char *host;
    uint64_t bytes;
    uint64_t copies, next_check;
    uint64_t checksum;
    bool has_checksum;       /* it is of the latest copy that was followed */
    _Atomic bool was_missed; /* a later copy was not followed */
};

/* A thread that finds `in_use` set skips its copy rather than wait. */
static struct {
    _Atomic bool in_use;
    struct range ranges[1 << RANGE_BITS];
    uint64_t first_ns, spent_ns;
    uint64_t piece[PIECE / sizeof(uint64_t)];
} repeats;

static __thread struct {
    unsigned depth;
    struct copy copy; /* has no bytes if there is none */
} deferred __attribute__((tls_model("initial-exec")));

static uint64_t mixed(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return sum ^ sum >> 32;
}

/*
 * The kernel does the reading, so that memory which the host may not touch gives an error, and
 * valgrind does not blame the program for bytes that it never set.
 */
static bool add_piece(const char *host, size_t size, uint64_t *sum)
{
    struct iovec to = {repeats.piece, size}, from = {(void *)host, size};
    uint64_t lanes[4] = {*sum};

    if (HT_SYS(process_vm_readv, HT_SYS(getpid, 0), &to, 1, &from, 1, 0) != (long)size)
        return false;
    for (; size % sizeof lanes; size++)
        ((char *)repeats.piece)[size] = 0;
    for (const uint64_t *word = repeats.piece; size; size -= sizeof lanes, word += 4) {
        lanes[0] = mixed(lanes[0], word[0]);
        lanes[1] = mixed(lanes[1], word[1]);
        lanes[2] = mixed(lanes[2], word[2]);
        lanes[3] = mixed(lanes[3], word[3]);
    }
    *sum = mixed(mixed(mixed(mixed(0, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
    return true;
}

/* Reading a page that is absent would fetch it: from a device, if it is managed, or from a disk. */
static bool is_present(int page_map, const char *host, size_t size)
{
    uintptr_t page = getauxval(AT_PAGESZ), first = (uintptr_t)host / page;
    size_t count = ((uintptr_t)host + size - 1) / page - first + 1;
    uint64_t entries[PIECE / HT_PAGE + 1];

    if (ht_read_at(page_map, entries, count * sizeof *entries, first * sizeof *entries) !=
        (long)(count * sizeof *entries))
        return false;
    while (count && entries[count - 1] & PAGE_PRESENT)
        count--;
    return !count;
}

static uint64_t time_left_ns(void)
{
    uint64_t now = ht_monotonic_ns();

    repeats.first_ns = repeats.first_ns ? repeats.first_ns : now;

    uint64_t allowed = ALLOWANCE_NS + (now - repeats.first_ns) / 100;
    return allowed - HT_MIN(allowed, repeats.spent_ns);
}

/* Returns false unless every byte could be read, in the time that is left for checksums. */
static bool take_checksum(const struct range *range, uint64_t *sum)
{
    uint64_t left = time_left_ns(), began = ht_clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t at = 0, took = 0;

    /* A first checksum is of no use without a second. */
    if (range->bytes / BYTES_A_NS > (range->has_checksum ? left : left / 2))
        return false;

    int page_map = ht_open("/proc/self/pagemap", O_RDONLY);
    if (page_map < 0)
        return false;
    for (; at < range->bytes && took < left; at += PIECE) {
        size_t size = HT_MIN(PIECE, range->bytes - at);

        if (!is_present(page_map, range->host + at, size) ||
            !add_piece(range->host + at, size, sum))
            break;
        took = ht_clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began;
    }
    ht_close(page_map);
    repeats.spent_ns += took;
    return at >= range->bytes;
}

static struct range *range_for(struct copy copy)
{
    return &repeats.ranges[mixed((uintptr_t)copy.host, copy.bytes) >> (64 - RANGE_BITS)];
}

static void compare(struct range *range, struct copy copy)
{
    uint64_t checksum = 0;

    if (range->host != copy.host || range->bytes != copy.bytes) {
        range->host = copy.host;
        range->bytes = copy.bytes;
        range->copies = 0;
        range->next_check = 2;
        range->has_checksum = false;
    }
    if (range->was_missed && atomic_exchange(&range->was_missed, false))
        range->has_checksum = false;

    bool is_taken =
        ++range->copies >= range->next_check && copy.is_there && take_checksum(range, &checksum);
    if (is_taken && range->has_checksum)
        ht_repeats_emit_compared(checksum == range->checksum);
    range->checksum = checksum;
    range->has_checksum = is_taken;
    if (range->copies == range->next_check + COPIES_A_CHECK - 1)
        range->next_check *= 4;
}

static void follow(struct copy copy)
{
    if (atomic_exchange(&repeats.in_use, true)) {
        range_for(copy)->was_missed = true;
        return;
    }
    HT_KEEPING_ERRNO(compare(range_for(copy), copy));
    repeats.in_use = false;
}

void ht_repeats_follow(const struct ht_call *call, const void *host, uint64_t bytes, bool is_there)
{
    struct copy copy = {host, bytes, is_there}, earlier = deferred.copy;

    /* A seccomp filter may kill the program for a system call that only we make. */
    if (!ht_process.config.device || !ht_process.session.folder[0] || !ht_call_selected(call) ||
        ht_process_is_sandboxed())
        return;
    if (!deferred.depth) {
        follow(copy);
        return;
    }

    /* Two layers may each report one copy, and that must not count as a repeat. */
    if (earlier.bytes && (earlier.host != host || earlier.bytes != bytes))
        range_for(earlier)->was_missed = true;
    deferred.copy = copy;
}

void ht_repeats_defer(void)
{
    deferred.depth++;
}

void ht_repeats_resume(void)
{
    if (deferred.depth && --deferred.depth == 0 && deferred.copy.bytes) {
        follow(deferred.copy);
        deferred.copy.bytes = 0;
    }
}
