/* Reading the format's version out of magic numbers. */
#include "reader/version.h"

#include "reader/trace.h"
#include "schema/packed.h"
#include "session/ring.h"

#include <stdio.h>
#include <string.h>

/* "HTS1" and "HTR1" count up to 9 in their last byte, and a compressed packet's to 0x5F in its
 * first. */
#define DIGIT_STEP (UINT32_C(1) << 24)
#define LAST_DIGIT_VERSION 9
#define LAST_PACKED_VERSION 6

static unsigned version_of(uint32_t magic, uint32_t first, uint32_t step, unsigned last)
{
    uint32_t distance = magic - first;

    return distance % step == 0 && distance / step < last ? distance / step + 1 : 0;
}

static void examine(const char *folder, const char *name, void *context)
{
    char path[PATH_MAX], *problem = context;
    uint32_t stream, magic = 0;
    uint64_t segment;
    bool is_segment = ht_segment_name_parse(name, &stream, &segment);
    bool is_ring = ht_ring_name_parse(name, &stream);

    if (problem[0] || !(is_segment || is_ring || strcmp(name, HT_SESSION_FILE) == 0))
        return;

    int fd = ht_open(ht_path(path, "%s/%s", folder, name), O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return;
    ht_read_at(fd, &magic, sizeof magic, 0);
    ht_close(fd);

    unsigned version = is_segment ? version_of(magic, HT_PACKED_MAGIC, 1, LAST_PACKED_VERSION)
                                  : version_of(magic, is_ring ? HT_RING_MAGIC : HT_SESSION_MAGIC,
                                               DIGIT_STEP, LAST_DIGIT_VERSION);
    if (version > HT_FORMAT_VERSION)
        snprintf(problem, HT_VERSION_PROBLEM,
                 "%s has trace format %u, and this hetrace reads up to %d; use a newer one", path,
                 version, HT_FORMAT_VERSION);
}

bool ht_version_find_later(const char *folder, char problem[HT_VERSION_PROBLEM])
{
    char path[PATH_MAX];

    problem[0] = '\0';
    ht_list(folder, examine, problem);
    ht_list(ht_path(path, "%s/" HT_RINGS_FOLDER, folder), examine, problem);
    ht_list(ht_path(path, "%s/" HT_SPOOL_LINK, folder), examine, problem);
    return problem[0];
}
