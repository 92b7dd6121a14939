/* The locks that show a run to be alive. */
#include "session/liveness.h"

#include "session/ring.h"
#include "session/session.h"

#include <sys/file.h>
#include <unistd.h>

/*
 * Launchers flock the page too, but a flock can be tested only by taking it, and a launcher that
 * met a reader's would think that it was not the last. This kind of lock can be looked at.
 */
void ht_spool_mark_in_use(int page)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};

    HT_SYS(fcntl, page, F_OFD_SETLK, &lock);
}

static bool is_spool_in_use(const char *folder)
{
    char path[PATH_MAX];
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int fd = ht_open(ht_path(path, "%s/" HT_SPOOL_LINK "/" HT_SESSION_FILE, folder),
                     O_RDONLY | O_NONBLOCK);

    if (fd < 0)
        return false;

    bool locked = HT_SYS(fcntl, fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    ht_close(fd);
    return locked;
}

static void check_ring(const char *folder, const char *name, void *owned)
{
    char path[PATH_MAX];
    uint32_t stream, magic = 0;
    int fd = !*(bool *)owned && ht_ring_name_parse(name, &stream)
                 ? ht_open(ht_path(path, "%s/%s", folder, name), O_RDONLY | O_NONBLOCK)
                 : -1;

    if (fd < 0)
        return;

    /* A ring with no magic is being made, and its owner is about to take the lock. */
    ht_read_at(fd, &magic, sizeof magic, 0);
    *(bool *)owned = magic == HT_RING_MAGIC && HT_SYS(flock, fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK;
    ht_close(fd);
}

bool ht_host_is_live(const char *folder)
{
    char path[PATH_MAX];
    bool live = is_spool_in_use(folder);

    if (!live)
        ht_list(ht_path(path, "%s/" HT_SPOOL_LINK, folder), check_ring, &live);
    if (!live)
        ht_list(ht_path(path, "%s/" HT_RINGS_FOLDER, folder), check_ring, &live);
    return live;
}
