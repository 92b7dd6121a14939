/* Reading the small files of /proc. */
#include "inspect/procfs.h"

#include "session/sys.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *ht_proc_read(pid_t pid, const char *name, size_t *size)
{
    char path[PATH_MAX], *text = NULL;
    int fd = ht_open(ht_path(path, "/proc/%d/%s", pid, name), O_RDONLY);
    size_t used = 0, room = 0;

    for (ssize_t got = 1; got > 0; used += (size_t)HT_MAX(got, 0)) {
        if (room - used < PATH_MAX)
            text = ht_resize(text, room = 2 * room + PATH_MAX);
        got = read(fd, text + used, room - used - 1);
    }
    if (fd >= 0)
        close(fd);
    text[used] = '\0';
    if (size)
        *size = used;
    return text;
}

long ht_proc_setting(const char *name)
{
    char path[PATH_MAX], text[32];

    return ht_read_file(ht_path(path, "/proc/sys/kernel/%s", name), text, sizeof text) > 0
               ? strtol(text, NULL, 10)
               : LONG_MIN;
}

bool ht_proc_has_memory(pid_t pid)
{
    char path[PATH_MAX], text[128];

    return ht_read_file(ht_path(path, "/proc/%d/statm", pid), text, sizeof text) > 0 &&
           text[0] != '0';
}

bool ht_proc_stat(pid_t pid, uint64_t fields[HT_STAT_FIELDS])
{
    char path[PATH_MAX], text[1024];

    ht_read_file(ht_path(path, "/proc/%d/stat", pid), text, sizeof text);

    /* The second field is the program's name, which may hold anything. */
    const char *at = strrchr(text, ')');
    for (int i = 3; at && i < HT_STAT_FIELDS; i++) {
        at = strchr(at + 1, ' ');
        fields[i] = at ? strtoull(at, NULL, 10) : 0;
    }
    return at;
}

/* The line NSpid has the id in each namespace, from that of /proc to the innermost. */
struct ht_own_id ht_proc_own_id(pid_t id)
{
    char path[PATH_MAX], *status = ht_proc_read(id, "status", NULL);
    char *at = strstr(status, "\nNSpid:");
    struct stat namespace = {0};

    stat(ht_path(path, "/proc/%d/ns/pid", id), &namespace);
    for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t';)
        id = (pid_t)strtol(at, &at, 10);
    free(status);
    return (struct ht_own_id){namespace.st_ino, id};
}

static void add_thread(const char *folder, const char *name, void *threads)
{
    (void)folder;
    HT_PUSH(*(ht_pids *)threads, (pid_t)strtol(name, NULL, 10));
}

void ht_proc_threads(pid_t pid, ht_pids *threads)
{
    char path[PATH_MAX];

    ht_list(ht_path(path, "/proc/%d/task", pid), add_thread, threads);
}

void ht_proc_children(pid_t pid, pid_t tid, ht_pids *children)
{
    char name[PATH_MAX], *text = ht_proc_read(pid, ht_path(name, "task/%d/children", tid), NULL);
    char *at = text;

    for (long child; (child = strtol(at, &at, 10)) > 0;)
        HT_PUSH(*children, (pid_t)child);
    free(text);
}

int ht_proc_open(pid_t pid, pid_t tid, const char *name)
{
    char path[PATH_MAX];

    return ht_open(ht_path(path, "/proc/%d/task/%d/%s", pid, tid, name), O_RDONLY);
}

void ht_proc_thread_name(pid_t pid, pid_t tid, char name[HT_THREAD_NAME])
{
    int fd = ht_proc_open(pid, tid, "comm");
    ssize_t length = fd < 0 ? 0 : read(fd, name, HT_THREAD_NAME);

    name[HT_MAX(length, 1) - 1] = '\0';
    if (fd >= 0)
        close(fd);
}

/* The line is "running", or ends in the stack pointer and the program counter. */
bool ht_proc_waiting(int fd, struct ht_registers *registers)
{
    char text[256];
    ssize_t length = pread(fd, text, sizeof text - 1, 0);
    char *pc = length > 0 ? memrchr(text, ' ', (size_t)length) : NULL;
    char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;

    if (!sp)
        return false;
    text[length] = '\0';
    registers->known = 0;
    ht_register_set(registers, HT_REGISTER_SP, strtoull(sp, NULL, 16));
    ht_register_set(registers, HT_REGISTER_PC, strtoull(pc, NULL, 16));

    /* A zombie has zeros, as has a worker that the kernel runs for the process. */
    return registers->value[HT_REGISTER_PC] != 0;
}
