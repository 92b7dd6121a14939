/*
 * A session is what the processes of one job share on one host: a page of counters, and the
 * host's folder in the trace.
 *
 *   TRACE/HOST/.session   the page, once no launcher is running
 *   TRACE/HOST/.spool     while one is, a link to node-local memory with the page and the rings
 *   TRACE/HOST/.ends      how many events each finished stream has, so that a cut one shows
 *   TRACE/HOST/.processes how each process began and ended; see process_log.h
 *   TRACE/HOST/.rings/    rings that have no spool to go to
 */
#ifndef HT_SESSION_SESSION_H
#define HT_SESSION_SESSION_H

#include "schema/packet.h"
#include "session/config.h"
#include "session/filters.h"
#include "session/job.h"
#include "session/sys.h"

#define HT_SESSION_MAGIC 0x31535448U /* "HTS1" */
#define HT_SESSION_FILE ".session"
#define HT_ENDS_FILE ".ends"
#define HT_SPOOL_LINK ".spool"
#define HT_RINGS_FOLDER ".rings"
#define HT_PULSE_FILE ".alive"

/* Beside the hosts' folders. */
#define HT_SWITCH_FILE ".switch"
#define HT_REQUESTS_FOLDER ".requests"
#define HT_DRAFT_PREFIX ".new-"

/* `JOB:TRACE`, which tells a child where its parent's trace is. */
#define HT_SESSION_VARIABLE "HETRACE_SESSION"

/* Set in `streams` once a spool's page has been copied home and may no longer be used. */
#define HT_SESSION_MOVED 0x80000000U

/* Set in an entry of `blocks` once that block is in the metadata file. */
#define HT_BLOCK_WRITTEN 0x80U

#define HT_SESSION_WARNINGS 12

/* The `loss_errno` of a trace that has reached `max_size`. */
#define HT_REACHED_MAX_SIZE EOVERFLOW

/* With `subtotals`: the size of a segment, and the backlog at which threads wait. */
#define HT_SUBTOTAL_SEGMENT (UINT64_C(1) << 20)
#define HT_MOST_BACKLOG 256

struct ht_session_page {
    uint32_t magic;
    uint32_t uses_counter;
    uint64_t job;
    uint64_t schema_hash;
    uint64_t frequency;
    struct ht_clock_sample origin;
    struct ht_clock_sample end; /* zero until a launcher has finished */
    uint64_t preamble_size;
    uint64_t ring_size, max_size; /* 0 for no limit; `max_size` is this host's share */

    /* See launch/subtotals.c. */
    _Atomic uint32_t subtotals; /* segments are tallied and deleted while the program runs */
    _Atomic int32_t backlog;    /* about how many are waiting for that */
    _Atomic uint32_t progress;  /* changes as they are */

    _Atomic uint32_t process_entries; /* slots taken in the process log; 0 in format 1 */
    _Atomic uint32_t switch_entries;  /* the same, in the switch log */
    _Atomic uint32_t device_entries;  /* and in the device log */

    /* Read by every call, so nothing that changes often shares their cache lines. See switch.h. */
    _Alignas(64) _Atomic uint32_t switches[126];
    _Atomic uint32_t switch_generation, contrary_taken;

    _Alignas(64) _Atomic uint32_t streams;
    _Atomic uint32_t processes;
    _Atomic uint32_t launchers; /* how many have ever joined */
    _Atomic uint32_t finished;  /* the last of them has left */
    _Atomic uint64_t lost;
    _Atomic uint32_t loss_errno;
    _Atomic uint32_t truncated;        /* rings were lost, with an unknown number of events */
    _Atomic uint32_t has_job_launcher; /* mpirun itself is traced, so all that it starts is */
    _Atomic int64_t device_pending;
    _Atomic uint32_t was_stopped; /* tracing was off for a time, in some process */
    _Atomic uint32_t trimmed;     /* --ring has dropped events */
    _Atomic uint32_t loaded_late; /* some process had run for a time before it loaded us */
    _Atomic uint64_t stored, metadata_stored; /* bytes, counted only under `max_size` */

    /* One more than each unit's index, in the order of their blocks in the metadata. */
    _Atomic uint8_t blocks[64];

    /* One more than each rank that has come to this host, as far as there is room. */
    _Atomic uint32_t ranks[160];

    struct {
        _Atomic uint64_t hash;
        char text[248];
    } warnings[HT_SESSION_WARNINGS];

    struct ht_filter_matches matches; /* zero in format 1 */
};

static inline bool ht_session_is_backed_up(const struct ht_session_page *page)
{
    return page->subtotals && page->backlog >= HT_MOST_BACKLOG;
}

/* One process's handle on its session. */
struct ht_session {
    struct ht_session_page *page;
    char folder[PATH_MAX];
    char spool[PATH_MAX]; /* "" when there is none */
};

#define HT_HOST_NAME_SIZE 72

/* This host's name, made fit to name a folder. */
void ht_host_name(char name[HT_HOST_NAME_SIZE]);

/* The node-local folder in which spools are made. */
const char *ht_spool_base(void);

/* Makes this host's folder in the trace, unless another process does so first. */
int ht_session_create(const char *trace, const struct ht_job *job, const struct ht_config *config,
                      bool spooled);

/* A session with no folder, for a process that has tools and no trace. */
int ht_session_create_private(struct ht_session *session);

/* Maps the page of a host's folder. -ESTALE if it is another job's; a `job` of 0 takes any. */
int ht_session_attach(struct ht_session *session, const char *folder, uint64_t job);

/* Copies the newest page of a host's folder, for a reader. */
bool ht_session_read(const char *folder, struct ht_session_page *page);

/* The path of a ring, in the spool or in the host's folder. */
char *ht_session_ring_path(char path[PATH_MAX], const char *folder, bool spooled, uint32_t stream);

void ht_session_add_rank(struct ht_session_page *page, int rank);
bool ht_session_has_rank(const struct ht_session_page *page, int rank);

void ht_session_end_stream(const char *folder, uint32_t stream, uint64_t events);

void ht_session_lose(struct ht_session_page *page, uint64_t events, int error);

/* Keeps a message for whoever reads the trace. Returns false if it is there already. */
bool ht_session_warn(struct ht_session_page *page, const char *text);

#endif
