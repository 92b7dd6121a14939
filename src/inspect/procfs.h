/* What /proc says of processes and their threads. */
#ifndef HT_INSPECT_PROCFS_H
#define HT_INSPECT_PROCFS_H

#include "inspect/registers.h"
#include "util/memory.h"

#include <sys/types.h>

typedef HT_VECTOR(pid_t) ht_pids;

/* All of /proc/PID/NAME and a NUL, for the caller to free; empty on failure. `size` may be NULL. */
char *ht_proc_read(pid_t pid, const char *name, size_t *size);

/* A number under /proc/sys/kernel, or LONG_MIN. */
long ht_proc_setting(const char *name);

bool ht_proc_has_memory(pid_t pid);

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    HT_STAT_CHILD_USER = 16,
    HT_STAT_CHILD_SYSTEM = 17,
    HT_STAT_STARTED = 22, /* tells a process from a later one with its pid */
    HT_STAT_RESIDENT = 24,
    HT_STAT_FIELDS
};

/* False for a process that is gone. A zombie has no memory, and still has its times. */
bool ht_proc_stat(pid_t pid, uint64_t fields[HT_STAT_FIELDS]);

/* A process's or a thread's id as it knows it, which in a container is not the one in our /proc. */
struct ht_own_id {
    uint64_t namespace; /* the inode of its PID namespace, or 0 */
    pid_t id;
};

struct ht_own_id ht_proc_own_id(pid_t id);

/* Both append. Each thread has its own list of the children that it started. */
void ht_proc_threads(pid_t pid, ht_pids *threads);
void ht_proc_children(pid_t pid, pid_t tid, ht_pids *children);

/* Opens /proc/PID/task/TID/NAME. Gives -errno on failure. */
int ht_proc_open(pid_t pid, pid_t tid, const char *name);

#define HT_THREAD_NAME 16
void ht_proc_thread_name(pid_t pid, pid_t tid, char name[HT_THREAD_NAME]);

/*
 * From a thread's open `syscall` file: if it is asleep or stopped, sets the two registers that the
 * kernel gives, and returns true.
 */
bool ht_proc_waiting(int fd, struct ht_registers *registers);

#endif
