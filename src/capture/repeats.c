/*
 * Comparing the data of repeated copies. No trace of calls can show that another thread, a kernel
 * or another process has rewritten the host's memory, so the tracer looks. It takes a checksum
 * after three copies of one range in a row: the 2nd to 4th, the 8th to 10th, the 32nd to 34th and
 * so on. Checksums stay in memory, and the trace gets one bit for each comparison.
 */
#include "capture/repeats.h"

#include "capture/process.h"
#include "generated/repeats.h"
#include "session/clock.h"

#define RANGE_BITS 8
#define COPIES_A_CHECK 3
#define PIECE ((uint64_t)64 << 10)

/* Of a longer range, this many pieces are read, at even distances. */
#define MOST_PIECES 1024

/* Checksums may take this much processor time, and a hundredth of the time since the first. */
#define ALLOWANCE_NS (100 * HT_MILLISECOND)

struct range {
    const char *host;
    uint64_t bytes;
    uint64_t copies, next_check;
    uint64_t checksum;
    bool has_checksum; /* it is of the latest copy */
};

/* A thread that finds `in_use` set skips its copy rather than wait. */
static struct {
    _Atomic bool in_use;
    struct range ranges[1 << RANGE_BITS];
    uint64_t first_ns, spent_ns;
    uint64_t piece[PIECE / sizeof(uint64_t)];
} repeats;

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

/* Returns false if the memory cannot be read, or the time for checksums is used up. */
static bool take_checksum(const struct range *range, uint64_t *sum)
{
    uint64_t now = ht_monotonic_ns(), began = ht_clock_read_ns(CLOCK_THREAD_CPUTIME_ID), took = 0;
    uint64_t stride = HT_MAX(PIECE, range->bytes / MOST_PIECES), at = 0;

    repeats.first_ns = repeats.first_ns ? repeats.first_ns : now;
    for (; at < range->bytes &&
           repeats.spent_ns + took < ALLOWANCE_NS + (now - repeats.first_ns) / 100 &&
           add_piece(range->host + at, HT_MIN(PIECE, range->bytes - at), sum);
         at += stride)
        took = ht_clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began;
    repeats.spent_ns += took;
    return at >= range->bytes;
}

static void follow(struct range *range, bool is_there)
{
    uint64_t checksum = 0;
    bool is_taken =
        ++range->copies >= range->next_check && is_there && take_checksum(range, &checksum);

    if (is_taken && range->has_checksum)
        ht_repeats_emit_compared(checksum == range->checksum);
    range->checksum = checksum;
    range->has_checksum = is_taken;
    if (range->copies == range->next_check + COPIES_A_CHECK - 1)
        range->next_check *= 4;
}

void ht_repeats_follow(const struct ht_call *call, const void *host, uint64_t bytes, bool is_there)
{
    if (!ht_process.config.device || !ht_process.session.folder[0] || !ht_call_selected(call) ||
        atomic_exchange(&repeats.in_use, true))
        return;

    struct range *range = &repeats.ranges[mixed((uintptr_t)host, bytes) >> (64 - RANGE_BITS)];
    if (range->host != host || range->bytes != bytes)
        *range = (struct range){host, bytes, .next_check = 2};
    HT_KEEPING_ERRNO(follow(range, is_there));
    repeats.in_use = false;
}
