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
