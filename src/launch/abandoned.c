/* A launcher that is killed outright leaves its spool behind. A later one removes it. */
#include "launch/companion.h"
#include "session/ring.h"
#include "session/sweep.h"
#include "session/text.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* In a spool, one of these links to its trace. */
#define TEMPORARY_LINK "temporary"
#define KEPT_LINK "kept"

#define SPOOL_PREFIX "hetrace-"
#define SPOOL_DIGITS 16
#define SETTLED_AFTER_SECONDS 60
/* A trace that seems to be gone may only have been moved, and its last events are in the rings. */
#define RINGS_WAIT_SECONDS (24 * 3600)

static void note_ring(const char *folder, const char *name, void *found)
{
    (void)folder;
    *(bool *)found |= ht_starts_with(name, HT_RING_PREFIX);
}

static bool is_linked_from_its_trace(const char *spool, const struct stat *identity)
{
    char path[PATH_MAX];
    struct stat target;

    if (stat(ht_path(path, "%s/" KEPT_LINK "/" HT_SPOOL_LINK, spool), &target) < 0)
        return errno != ENOENT;
    return target.st_dev == identity->st_dev && target.st_ino == identity->st_ino;
}

static bool is_unwanted(const char *spool, const struct stat *status)
{
    bool has_rings = false;

    ht_list(spool, note_ring, &has_rings);
    return (!has_rings || time(NULL) - status->st_mtime >= RINGS_WAIT_SECONDS) &&
           !is_linked_from_its_trace(spool, status);
}

static bool is_spool_name(const char *name)
{
    return ht_starts_with(name, SPOOL_PREFIX) &&
           strlen(name += strlen(SPOOL_PREFIX)) == SPOOL_DIGITS &&
           strspn(name, "0123456789abcdef") == SPOOL_DIGITS;
}

static void remove_if_abandoned(const char *base, const char *name, void *unused)
{
    struct ht_session_page launched = {.launchers = 1};
    struct ht_session session = {.page = &launched};
    char link[PATH_MAX], trace[PATH_MAX] = "";
    struct stat status;

    (void)unused;
    if (!is_spool_name(name) ||
        !ht_is_own_folder(ht_path(session.spool, "%s/%s", base, name), &status) ||
        time(NULL) - status.st_mtime < SETTLED_AFTER_SECONDS)
        return;
    if (!ht_exists(ht_path(link, "%s/" HT_SESSION_FILE, session.spool))) {
        rmdir(session.spool);
        return;
    }
    ht_path(session.folder, "%s", session.spool);

    bool temporary =
        readlink(ht_path(link, "%s/" TEMPORARY_LINK, session.spool), trace, PATH_MAX - 1) > 0;
    if (!(temporary || is_unwanted(session.spool, &status)) || ht_session_is_live(&session))
        return;
    if (strstr(ht_base_name(trace), "hetrace-") && ht_is_own_folder(trace, &status))
        ht_remove_tree(trace);
    ht_remove_tree(session.spool);
}

static bool tidy(const struct ht_config *config, struct ht_meeting *meeting)
{
    const struct ht_session *session = &meeting->session;
    char link[PATH_MAX];

    (void)config;
    if (session->spool[0])
        HT_SYS(symlinkat, meeting->temporary ? meeting->trace : session->folder, AT_FDCWD,
               ht_path(link, "%s/%s", session->spool,
                       meeting->temporary ? TEMPORARY_LINK : KEPT_LINK));
    ht_list(ht_spool_base(), remove_if_abandoned, NULL);
    return true;
}

static const struct ht_companion companion = {.before = tidy};
HT_REGISTER(companions, companion);
