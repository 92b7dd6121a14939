/* Raw system calls, and the few file operations built on them. */
#include "session/sys.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

long ht_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    int saved = errno;
    long result = syscall(number, a, b, c, d, e, f);

    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
}

char *ht_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX)
        path[0] = '\0';
    va_end(arguments);
    return path;
}

int ht_open(const char *path, int flags)
{
    long fd;

    do
        fd = HT_SYS(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
    while (fd == -EINTR);

    /* Where the program has closed stdout, its next printf must not land in our file. */
    if (fd >= 0 && fd <= STDERR_FILENO) {
        long higher = HT_SYS(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

        ht_close((int)fd);
        fd = higher;
    }
    return (int)fd;
}

int ht_mkdir(const char *path)
{
    return (int)HT_SYS(mkdirat, AT_FDCWD, path, 0700);
}

void ht_close(int fd)
{
    HT_SYS(close, fd);
}

int ht_unlink(const char *path)
{
    return (int)HT_SYS(unlinkat, AT_FDCWD, path, 0);
}

int ht_rename(const char *from, const char *to)
{
    return (int)HT_SYS(renameat, AT_FDCWD, from, AT_FDCWD, to);
}

bool ht_exists(const char *path)
{
    return HT_SYS(faccessat, AT_FDCWD, path, F_OK) == 0;
}

static bool passes_size_limit(uint64_t size)
{
    struct rlimit limit;

    return HT_SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 && size > limit.rlim_cur;
}

int ht_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    if (passes_size_limit(offset + size))
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        long written = HT_SYS(pwrite64, fd, (const char *)data + done, size - done, offset + done);

        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            return written ? (int)written : -EIO;
    }
    return 0;
}

size_t ht_write_pieces(int fd, const struct iovec *pieces, size_t count, uint64_t offset)
{
    uint64_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += pieces[i].iov_len;
    if (passes_size_limit(offset + size))
        return 0;

    long written = HT_SYS(pwritev, fd, pieces, count, offset, 0);
    return (size_t)HT_MAX(written, 0);
}

int ht_allocate(int fd, uint64_t from, uint64_t to)
{
    static const char zeros[4096];
    int error;

    if (passes_size_limit(to))
        return -EFBIG;

    /* tmpfs starts over at each signal, so under a fast timer it would never finish. */
    uint64_t mask = ht_signals_block();
    error = (int)HT_SYS(fallocate, fd, 0, from, to - from);
    ht_signals_restore(mask);
    if (error != -EOPNOTSUPP && error != -EINTR)
        return error;
    for (error = 0; from < to && !error; from += sizeof zeros)
        error = ht_write_at(fd, zeros, HT_MIN(sizeof zeros, to - from), from);
    return error;
}

int ht_write_file(const char *path, const void *data, size_t size, uint64_t offset)
{
    int fd = ht_open(path, O_WRONLY | O_CREAT);

    if (fd < 0)
        return fd;
    int error = ht_write_at(fd, data, size, offset);

    /* A network file system may report a full disk only now. */
    int closed = (int)HT_SYS(close, fd);
    return error || closed == -EINTR ? error : closed;
}

long ht_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        long got = HT_SYS(pread64, fd, (char *)data + done, size - done, offset + done);

        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (got != -EINTR)
            return got;
    }
    return (long)done;
}

long ht_read_file(const char *path, char *text, size_t size)
{
    int fd = ht_open(path, O_RDONLY);
    long length = fd < 0 ? fd : ht_read_at(fd, text, size - 1, 0);

    if (fd >= 0)
        ht_close(fd);
    text[HT_MAX(length, 0)] = '\0';
    return length;
}

static void *map(size_t size, int protection, int flags, int fd)
{
    long address = HT_SYS(mmap, NULL, size, protection, flags, fd, 0);

    return address < 0 ? NULL : (void *)address;
}

void *ht_map_memory(size_t size)
{
    return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void *ht_map_file(int fd, size_t size, bool writable)
{
    return map(size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd);
}

void ht_unmap(void *address, size_t size)
{
    HT_SYS(munmap, address, size);
}

int ht_list(const char *folder, void (*visit)(const char *folder, const char *name, void *context),
            void *context)
{
    _Alignas(struct dirent64) char entries[2048];
    int fd = ht_open(folder, O_RDONLY | O_DIRECTORY);
    long size;

    if (fd < 0)
        return fd;
    while ((size = HT_SYS(getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;

            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                visit(folder, name, context);
        }
    }
    ht_close(fd);
    return (int)size;
}

static void remove_entry(const char *folder, const char *name, void *unused)
{
    char path[PATH_MAX];

    (void)unused;
    ht_remove_tree(ht_path(path, "%s/%s", folder, name));
}

void ht_remove_tree(const char *path)
{
    if (ht_unlink(path) == -EISDIR) {
        ht_list(path, remove_entry, NULL);
        HT_SYS(unlinkat, AT_FDCWD, path, AT_REMOVEDIR);
    }
}

void ht_sleep(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / HT_SECOND), (long)(ns % HT_SECOND)};

    HT_SYS(nanosleep, &time, NULL);
}

uint64_t ht_signals_block(void)
{
    uint64_t all = ~UINT64_C(0);
    uint64_t before = 0;

    HT_SYS(rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    return before;
}

void ht_signals_restore(uint64_t mask)
{
    HT_SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}
