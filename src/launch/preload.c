/* Building LD_PRELOAD. */
#include "launch/preload.h"

#include "session/text.h"
#include "util/out.h"
#include "util/report.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY "libhetrace.so"

bool ht_library_folder(char folder[PATH_MAX])
{
    /* The build tree's layout, then the installed one. */
    static const char *const places[] = {"../lib", HT_LIBDIR_FROM_BINDIR};
    char self[PATH_MAX], path[PATH_MAX];

    if (!realpath("/proc/self/exe", self))
        return HT_FAIL("cannot find this program's own file: %s", strerror(errno));
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < HT_COUNT(places); i++) {
        if (realpath(ht_path(path, "%s/%s", self, places[i]), folder) &&
            ht_exists(ht_path(path, "%s/" LIBRARY, folder)))
            return true;
    }
    return HT_FAIL("cannot find " LIBRARY " in %s/%s", self, HT_LIBDIR_FROM_BINDIR);
}

static _Noreturn void load_and_tell(const char *names, int fd)
{
    char name[PATH_MAX];
    struct link_map *module;
    const char *item;
    size_t length;

    dup2(ht_open("/dev/null", O_WRONLY), STDERR_FILENO);
    while (ht_next_item(&names, &item, &length)) {
        void *handle = dlopen(ht_path(name, "%.*s", (int)length, item), RTLD_LAZY);

        if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &module) == 0)
            _exit(write(fd, module->l_name, strlen(module->l_name)) < 0);
    }
    _exit(1);
}

bool ht_library_find(const char *names, char path[PATH_MAX])
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    pid_t pid = fork();
    if (pid == 0)
        load_and_tell(names, ends[1]);
    close(ends[1]);

    ssize_t length = read(ends[0], path, PATH_MAX - 1);
    path[HT_MAX(length, 0)] = '\0';
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return length > 0;
}

/*
 * The loader splits LD_PRELOAD at spaces and colons, and expands `$`. Such a folder is reached
 * through a link, which stays, since a child may start long after we have gone.
 */
static bool make_plain(char folder[PATH_MAX])
{
    char home[PATH_MAX], link[PATH_MAX];
    struct stat status;

    if (!strpbrk(folder, " :$"))
        return true;
    ht_mkdir(ht_path(home, "/tmp/hetrace-links-%u", geteuid()));
    ht_path(link, "%s/%016" PRIx64, home, ht_hash(HT_HASH_SEED, folder, strlen(folder)));
    if (lstat(home, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & 022 || (symlink(folder, link) < 0 && errno != EEXIST))
        return HT_FAIL("LD_PRELOAD cannot hold the path %s, and %s cannot hold a link to it",
                       folder, home);
    ht_path(folder, "%s", link);
    return true;
}

static void add(struct ht_out *list, const char *path, size_t length)
{
    ht_out_repeat(list, ':', list->used || list->text_size);
    ht_out_bytes(list, path, length);
}

/* An outer hetrace's library gives way: two copies would trace each call twice. */
static void add_users(struct ht_out *list, const char *preload)
{
    char path[PATH_MAX];

    for (size_t length; preload && *preload; preload += length + (preload[length] != '\0')) {
        length = strcspn(preload, " :");
        ht_path(path, "%.*s", (int)length, preload);
        if (length && strcmp(ht_base_name(path), LIBRARY) != 0)
            add(list, preload, length);
    }
}

bool ht_preload_set(const struct ht_config *config)
{
    char folder[PATH_MAX], ours[PATH_MAX], libomp[PATH_MAX] = "";
    struct ht_out list;

    if (!ht_library_folder(folder) || !make_plain(folder))
        return false;
    if (config->use_libomp && !ht_library_find("libomp.so.5 libomp.so libiomp5.so", libomp))
        return HT_FAIL(
            "--use-libomp needs LLVM's OpenMP runtime, and libomp.so.5 is not installed");

    ht_out_open(&list, HT_OUT_MEMORY);
    ht_path(ours, "%s/" LIBRARY, folder);
    add(&list, ours, strlen(ours));
    add_users(&list, getenv("LD_PRELOAD"));
    add_users(&list, libomp);
    ht_out_flush(&list);
    setenv("LD_PRELOAD", list.text, 1);
    free(list.text);
    return true;
}
