/* Removing a host's part of a trace, file by file, so that whatever else is in its folder stays. */
#include "session/removal.h"

#include "session/ring.h"
#include "session/session.h"
#include "session/text.h"

#include <string.h>

/* In each list of names, `#` stands for a number. */
static const char host_files[] =
    "metadata stream-#-# .session .spool .ends .processes .alive .serving .telemetry .trimmer "
    ".trimming .compressing .subtotal-# .draft-# .watched .watcher .still .still-draft .timed-out "
    ".repairing .switches .devices .choices-# .aside-#-metadata .aside-#-stream-#-#";
static const char dump_files[] = "#-#-source.cl #-#-il.spv #-#-given.bin #-#-built.bin "
                                 "#-#-build.log #-#-arg#-before.bin #-#-arg#-after.bin";

static bool fits(const char *name, const char *form, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        size_t taken = form[i] == '#' ? strspn(name, "0123456789") : *name == form[i];

        if (!taken)
            return false;
        name += taken;
    }
    return !*name;
}

static bool is_listed(const char *name, const char *forms)
{
    const char *form;
    size_t length;

    while (ht_next_item(&forms, &form, &length)) {
        if (fits(name, form, length))
            return true;
    }
    return false;
}

static void remove_file(const char *folder, const char *name, void *forms)
{
    char path[PATH_MAX];

    if (is_listed(name, forms))
        ht_unlink(ht_path(path, "%s/%s", folder, name));
}

/* LTTng names its own files, in a numbered folder for each of its sessions. */
static void remove_folder(const char *folder, const char *name, void *forms)
{
    char path[PATH_MAX];

    if (is_listed(name, forms))
        ht_remove_tree(ht_path(path, "%s/%s", folder, name));
}

static bool read_link(const char *link, char target[PATH_MAX])
{
    long length = HT_SYS(readlinkat, AT_FDCWD, link, target, PATH_MAX - 1);

    target[HT_MAX(length, 0)] = '\0';
    return length > 0;
}

/* Takes the listed names out of a folder, and then the folder if it is empty. */
static void clear(const char *folder, void (*remove)(const char *, const char *, void *),
                  const char *forms)
{
    ht_list(folder, remove, (void *)forms);
    HT_SYS(unlinkat, AT_FDCWD, folder, AT_REMOVEDIR);
}

void ht_host_remove(const char *folder)
{
    char path[PATH_MAX], target[PATH_MAX];

    /* A link lends this trace a host of another trace, which must stay whole. */
    if (read_link(folder, target)) {
        ht_unlink(folder);
        return;
    }
    if (read_link(ht_path(path, "%s/" HT_SPOOL_LINK, folder), target) &&
        ht_starts_with(ht_base_name(target), "hetrace-") &&
        ht_exists(ht_path(path, "%s/" HT_SESSION_FILE, target)))
        ht_remove_tree(target);
    if (read_link(ht_path(path, "%s.lttng", folder), target))
        ht_unlink(path);
    clear(ht_path(path, "%s/.lttng", folder), remove_folder, "#");
    clear(ht_path(path, "%s/" HT_RINGS_FOLDER, folder), remove_file, HT_RING_PREFIX "#");
    clear(ht_path(path, "%s/dumps", folder), remove_file, dump_files);
    clear(folder, remove_file, host_files);
}
