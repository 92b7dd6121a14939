/*
 * System calls for code that may run inside the traced process. They go straight to the kernel,
 * so no other tool's interposer sees them and none is a cancellation point. A failure is a
 * negative errno value; errno itself is left as it was.
 */
#ifndef HT_SESSION_SYS_H
#define HT_SESSION_SYS_H

#include "schema/base.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

long ht_syscall(long number, long a, long b, long c, long d, long e, long f);

#define HT_SYS_(number, a, b, c, d, e, f, ...)                                                     \
    ht_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define HT_SYS(name, ...) HT_SYS_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

#define HT_KEEPING_ERRNO(...)                                                                      \
    do {                                                                                           \
        int saved_errno = errno;                                                                   \
        __VA_ARGS__;                                                                               \
        errno = saved_errno;                                                                       \
    } while (0)

/* Formats into a PATH_MAX buffer. A path that does not fit becomes "", which names no file. */
char *ht_path(char path[PATH_MAX], const char *format, ...) HT_PRINTF(2, 3);

/* Files and folders are made private to their owner. */
int ht_open(const char *path, int flags);
int ht_mkdir(const char *path);
void ht_close(int fd);
int ht_unlink(const char *path);
int ht_rename(const char *from, const char *to);
bool ht_exists(const char *path);

/* Both give -EFBIG where the kernel would raise SIGXFSZ. */
int ht_write_at(int fd, const void *data, size_t size, uint64_t offset);
int ht_allocate(int fd, uint64_t from, uint64_t to);

/* One try at writing the pieces end to end. Returns how many bytes it wrote, which may be 0. */
size_t ht_write_pieces(int fd, const struct iovec *pieces, size_t count, uint64_t offset);

/* Writes into a file by name, making it if it is missing. */
int ht_write_file(const char *path, const void *data, size_t size, uint64_t offset);

/* Reads until `size` bytes or the end of the file. Returns how many. */
long ht_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Reads the start of a file as a string. Returns its length. */
long ht_read_file(const char *path, char *text, size_t size);

/* Zeroed private memory, or a shared view of `fd`. NULL on failure. */
void *ht_map_memory(size_t size);
void *ht_map_file(int fd, size_t size, bool writable);
void ht_unmap(void *address, size_t size);

/* Calls `visit` with the name of each entry of a folder, other than `.` and `..`. */
int ht_list(const char *folder, void (*visit)(const char *folder, const char *name, void *context),
            void *context);

/* Removes a file, or a folder and all in it. Follows no link. */
void ht_remove_tree(const char *path);

void ht_sleep(uint64_t ns);

/* Blocks every signal on this thread. Returns the mask to restore. */
uint64_t ht_signals_block(void);
void ht_signals_restore(uint64_t mask);

#endif
