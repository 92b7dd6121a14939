/* A stand-in for the kernel's /dev/kfd, which reports each prefetch as a migration. */
#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SMI_EVENTS 0xC0084B1F /* AMDKFD_IOC_SMI_EVENTS */
#define MIGRATION_EVENTS 0x30
#define NS_A_PAGE 10

static int listeners[3];

int open(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);

    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (strcmp(path, "/dev/kfd") != 0)
        return openat(AT_FDCWD, path, flags, mode);
    errno = EACCES;
    return fails("kfd") ? -1 : openat(AT_FDCWD, "/dev/null", flags);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    int ends[2];

    va_start(rest, request);

    uint32_t *words = va_arg(rest, uint32_t *);
    va_end(rest);
    if (request != SMI_EVENTS)
        return (int)syscall(SYS_ioctl, fd, request, words);

    uint32_t gpu = words[0] - GPU_ID((hsa_agent_t){HOST + 1}) + 1;
    REQUIRE(gpu == 1 || gpu == 2);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    listeners[gpu] = ends[0];
    words[1] = (uint32_t)ends[1];
    return 0;
}

/* In two pieces, as the driver's buffer is one of bytes and not of lines. */
static void tell(int listener, const char *text)
{
    uint64_t mask = 0;
    size_t half = strlen(text) / 2;

    recv(listener, &mask, sizeof mask, MSG_PEEK | MSG_DONTWAIT);
    REQUIRE(mask == MIGRATION_EVENTS);
    send(listener, text, half, MSG_NOSIGNAL);
    send(listener, text + half, strlen(text + half), MSG_NOSIGNAL);
}

hsa_status_t hsa_amd_svm_prefetch_async(void *address, size_t size, hsa_agent_t agent,
                                        uint32_t count, const hsa_signal_t *after,
                                        hsa_signal_t completion)
{
    static hsa_agent_t home = {HOST};
    int listener = listeners[(agent.handle == HOST ? home : agent).handle - HOST];
    size_t page = (uintptr_t)address / (size_t)getpagesize(), pages = size / (size_t)getpagesize();
    struct timespec time;
    char range[64], text[256];

    REQUIRE(!count && !after && !completion.handle);
    clock_gettime(CLOCK_BOOTTIME, &time);

    long long end = time.tv_sec * 1000000000LL + time.tv_nsec;
    const char *error = fails("migration") ? " -12" : agent.handle == HOST ? " 0" : "";
    snprintf(range, sizeof range, "-%d @%zx(%zx) %x->%x", getpid(), page, pages, GPU_ID(home),
             GPU_ID(agent));
    snprintf(text, sizeof text, "5 %lld %s %x:ffffffff 0\n6 %lld %s 0%s\n",
             end - (long long)pages * NS_A_PAGE, range, GPU_ID(agent), end, range, error);
    if (fails("flood") || fails("old_flood")) {
        static char flood[64 * 1024];

        for (char *at = flood; at + sizeof text < flood + sizeof flood;)
            at = stpcpy(at, text);
        if (agent.handle == HOST + 1)
            send(listener, flood, fails("flood") ? strlen(flood) : 1000, MSG_NOSIGNAL);
    } else if (listener)
        tell(listener, fails("lines") ? "5 something new\n" : text);
    home = agent;
    return HSA_STATUS_SUCCESS;
}
