/* Making a host's folder, and finding its shared page. */
#include "session/session.h"

#include "schema/catalog.h"
#include "session/clock.h"
#include "session/ring.h"
#include "session/switch.h"
#include "session/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define MOVE_TIMEOUT_NS (30 * HT_SECOND)

_Static_assert(sizeof(struct ht_session_page) <= 8192, "it stays small");

void ht_host_name(char name[HT_HOST_NAME_SIZE])
{
    struct utsname system = {0};
    size_t length = 0;

    HT_SYS(uname, &system);
    for (const char *c = system.nodename[0] ? system.nodename : "host"; *c; c++) {
        bool plain = (*c >= '0' && *c <= '9') || ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z') ||
                     (length && (*c == '.' || *c == '-'));

        name[length++] = (char)(plain ? *c : '_');
    }
    name[length] = '\0';
}

static int write_page(const char *folder, const struct ht_session_page *page)
{
    char path[PATH_MAX];

    return ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, folder), page, sizeof *page, 0);
}

const char *ht_spool_base(void)
{
    const char *base = getenv("HETRACE_SPOOL");

    return base && base[0] == '/' ? base : "/dev/shm";
}

/* A host with no memory file system to spare keeps its rings in its folder instead. */
static void add_spool(const char *draft, const struct ht_session_page *page, char spool[PATH_MAX])
{
    char link[PATH_MAX];

    ht_path(spool, "%s/hetrace-%016" PRIx64, ht_spool_base(), ht_random());
    if (ht_mkdir(spool) < 0) {
        spool[0] = '\0';
    } else if (write_page(spool, page) < 0 ||
               HT_SYS(symlinkat, spool, AT_FDCWD, ht_path(link, "%s/" HT_SPOOL_LINK, draft)) < 0) {
        ht_remove_tree(spool);
        spool[0] = '\0';
    }
}

static struct ht_session_page fresh_page(bool tracing)
{
    struct ht_session_page page = {
        .magic = HT_SESSION_MAGIC,
        .uses_counter = ht_clock_counter_usable(),
        .schema_hash = ht_schema_hash,
    };

    ht_switch_set(&page, tracing);
    page.frequency = ht_clock_calibrate(page.uses_counter, &page.origin);
    return page;
}

int ht_session_create_private(struct ht_session *session)
{
    session->page = ht_map_memory(sizeof *session->page);
    if (session->page)
        *session->page = fresh_page(true);
    return session->page ? 0 : -ENOMEM;
}

static bool is_occupied(int error)
{
    return error == -ENOTEMPTY || error == -EEXIST;
}

/* Moves a draft's files into `folder`, the page last. */
static int move_files(const char *draft, const char *folder)
{
    static const char *const names[] = {"metadata", HT_SPOOL_LINK, HT_SESSION_FILE};
    char from[PATH_MAX], to[PATH_MAX];
    int error = 0;

    if (ht_exists(ht_path(to, "%s/" HT_SESSION_FILE, folder)))
        return -EALREADY;
    for (size_t i = 0; i < HT_COUNT(names) && !error; i++) {
        if (ht_exists(ht_path(to, "%s/%s", folder, names[i])))
            error = -EEXIST;
        else if (ht_exists(ht_path(from, "%s/%s", draft, names[i])))
            error = ht_rename(from, to);
    }
    return error;
}

/*
 * Makes a draft the host's folder; -EALREADY if another process has. A folder that still holds the
 * user's files after --force cannot be replaced. The draft then goes inside it, under a name that
 * only one draft can have at a time, and is unpacked from there.
 */
static int put_in_place(const char *draft, const char *folder)
{
    uint64_t deadline = ht_monotonic_ns() + MOVE_TIMEOUT_NS;
    char inside[PATH_MAX];
    int error = ht_rename(draft, folder);

    if (!is_occupied(error))
        return error;
    while (is_occupied(error) && ht_monotonic_ns() < deadline) {
        if (ht_exists(ht_path(inside, "%s/" HT_SESSION_FILE, folder)))
            return -EALREADY;
        if ((error = ht_rename(draft, ht_path(inside, "%s/.moving-in", folder))))
            ht_sleep(HT_MILLISECOND);
    }
    if (error)
        return error;

    /* Another draft may take the name as soon as this one is empty, so no tree is removed here. */
    if ((error = move_files(inside, folder)))
        ht_rename(inside, draft);
    else
        HT_SYS(unlinkat, AT_FDCWD, inside, AT_REMOVEDIR);
    return error;
}

int ht_session_create(const char *trace, const struct ht_job *job, const struct ht_config *config,
                      bool spooled)
{
    char host[HT_HOST_NAME_SIZE], draft[PATH_MAX], path[PATH_MAX], spool[PATH_MAX] = "";
    char preamble[4096];
    struct ht_session_page page = fresh_page(ht_switch_recall(trace, !config->starts_stopped));

    ht_host_name(host);
    page.job = job->id;
    page.ring_size = config->ring_size;
    page.max_size = config->max_size;
    if (job->local_size && job->local_size < job->size && page.max_size)
        page.max_size = HT_MAX(page.max_size / (uint64_t)job->size * (uint64_t)job->local_size, 1U);
    page.preamble_size =
        ht_metadata_preamble(preamble, sizeof preamble, host, page.frequency, &page.origin);

    /* Built aside and renamed, so that whoever finds the folder finds it whole. */
    int error = ht_mkdir(ht_path(draft, "%s/" HT_DRAFT_PREFIX "%016" PRIx64, trace, ht_random()));
    if (!error)
        error = write_page(draft, &page);
    if (!error)
        error = ht_write_file(ht_path(path, "%s/metadata", draft), preamble, page.preamble_size, 0);
    if (!error && spooled)
        add_spool(draft, &page, spool);
    if (!error)
        error = put_in_place(draft, ht_path(path, "%s/%s", trace, host));
    if (error) {
        ht_remove_tree(draft);
        ht_remove_tree(spool);
    }
    return error == -EALREADY ? 0 : error;
}

/* Opens the spool's page while that is in use, else the folder's, and copies it. */
static int open_page(const char *folder, int flags, struct ht_session_page *page, bool *spooled)
{
    char path[PATH_MAX];
    int fd = -ENOENT;

    for (int turn = 0; turn < 2 && fd < 0; turn++) {
        *spooled = turn == 0;
        ht_path(path, "%s/%s" HT_SESSION_FILE, folder, *spooled ? HT_SPOOL_LINK "/" : "");
        fd = ht_open(path, flags);
        if (fd >= 0 && (ht_read_at(fd, page, sizeof *page, 0) != sizeof *page ||
                        page->magic != HT_SESSION_MAGIC || page->streams & HT_SESSION_MOVED)) {
            ht_close(fd);
            fd = -EBADMSG;
        }
    }
    return fd;
}

int ht_session_attach(struct ht_session *session, const char *folder, uint64_t job)
{
    struct ht_session_page seen;
    char link[PATH_MAX];
    bool spooled;
    int fd = open_page(folder, O_RDWR, &seen, &spooled);

    if (fd < 0)
        return fd;

    bool ours = !job || (seen.job == job && seen.schema_hash == ht_schema_hash);
    struct ht_session_page *page = ours ? ht_map_file(fd, sizeof *page, true) : NULL;
    ht_close(fd);
    if (!page)
        return ours ? -ENOMEM : -ESTALE;

    /* Resolved now: the spool must stay within reach if the trace is deleted. */
    ht_path(link, "%s/" HT_SPOOL_LINK, folder);
    long length = spooled ? HT_SYS(readlinkat, AT_FDCWD, link, session->spool, PATH_MAX - 1) : 0;
    session->spool[HT_MAX(length, 0)] = '\0';

    /* It is removed in the end, and a trace from elsewhere may link to anything. */
    if (session->spool[0] != '/' || !ht_starts_with(ht_base_name(session->spool), "hetrace-"))
        session->spool[0] = '\0';
    if (folder != session->folder)
        ht_path(session->folder, "%s", folder);
    session->page = page;
    return 0;
}

bool ht_session_read(const char *folder, struct ht_session_page *page)
{
    bool spooled;
    int fd = open_page(folder, O_RDONLY, page, &spooled);

    if (fd >= 0)
        ht_close(fd);
    return fd >= 0;
}

char *ht_session_ring_path(char path[PATH_MAX], const char *folder, bool spooled, uint32_t stream)
{
    return ht_path(path, "%s/%s" HT_RING_PREFIX "%" PRIu32, folder,
                   spooled ? "" : HT_RINGS_FOLDER "/", stream);
}

void ht_session_add_rank(struct ht_session_page *page, int rank)
{
    for (size_t i = 0; i < HT_COUNT(page->ranks) && rank >= 0; i++) {
        if (atomic_compare_exchange_strong(&page->ranks[i], &(uint32_t){0}, (uint32_t)rank + 1))
            return;
    }
}

bool ht_session_has_rank(const struct ht_session_page *page, int rank)
{
    for (size_t i = 0; i < HT_COUNT(page->ranks) && rank >= 0; i++) {
        if (page->ranks[i] == (uint32_t)rank + 1)
            return true;
    }
    return false;
}

void ht_session_end_stream(const char *folder, uint32_t stream, uint64_t events)
{
    char path[PATH_MAX];

    ht_write_file(ht_path(path, "%s/" HT_ENDS_FILE, folder), &events, sizeof events,
                  stream * sizeof events);
}

void ht_session_lose(struct ht_session_page *page, uint64_t events, int error)
{
    uint32_t none = 0;

    if (!atomic_load_explicit(&page->loss_errno, memory_order_relaxed))
        atomic_compare_exchange_strong(&page->loss_errno, &none, (uint32_t)-error);
    atomic_fetch_add_explicit(&page->lost, events, memory_order_relaxed);
}

bool ht_session_warn(struct ht_session_page *page, const char *text)
{
    uint64_t hash = ht_hash(HT_HASH_SEED, text, strlen(text)) | 1;

    for (size_t i = 0; i < HT_SESSION_WARNINGS; i++) {
        uint64_t there = 0;

        if (atomic_compare_exchange_strong(&page->warnings[i].hash, &there, hash)) {
            memcpy(page->warnings[i].text, text, strnlen(text, sizeof page->warnings[i].text - 1));
            return true;
        }
        if (there == hash)
            return false;
    }
    return false;
}
