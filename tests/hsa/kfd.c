/*
 * A stand-in for the kernel's /dev/kfd, which reports each prefetch as a migration. It follows
 * kfd_smi_events.c, and the formats in kfd_ioctl.h.
 */
#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SMI_EVENTS 0xC0084B1F /* AMDKFD_IOC_SMI_EVENTS */
#define NS_A_PAGE 10

#define MOST_CLIENTS 16

static struct client {
    uint32_t gpu;
    int fd;
    bool is_superuser;
} clients[MOST_CLIENTS];
static size_t client_count;

static bool is_superuser(void)
{
    struct __user_cap_header_struct thread = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];

    REQUIRE(syscall(SYS_capget, &thread, sets) == 0);
    return sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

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

    REQUIRE(words[0] == GPU_ID((hsa_agent_t){HOST + 1}) ||
            words[0] == GPU_ID((hsa_agent_t){HOST + 2}));
    REQUIRE(client_count < MOST_CLIENTS && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    clients[client_count++] = (struct client){words[0], ends[0], is_superuser()};
    words[1] = (uint32_t)ends[1];
    return 0;
}

enum process { OURS, ANOTHER };

/* As in kfd_smi_ev_enabled, a superuser is told of every process. */
static bool is_told(const struct client *client, uint32_t gpu, enum process process, unsigned kind)
{
    uint64_t mask = 0;

    recv(client->fd, &mask, sizeof mask, MSG_PEEK | MSG_DONTWAIT);
    return client->gpu == gpu && mask >> (kind - 1) & 1 &&
           (process == OURS || client->is_superuser);
}

static void send_text(uint32_t gpu, enum process process, unsigned kind, const char *text,
                      size_t size)
{
    for (const struct client *client = clients; client < clients + client_count; client++) {
        if (is_told(client, gpu, process, kind))
            send(client->fd, text, size, MSG_NOSIGNAL);
    }
}

/* In two pieces, as the driver's buffer is one of bytes and not of lines. */
__attribute__((format(printf, 5, 6))) static void
tell(uint32_t gpu, enum process process, unsigned kind, long long ns, const char *format, ...)
{
    char text[256];
    int size = snprintf(text, sizeof text, "%x %lld -%d ", kind, ns, getpid() + (int)process);
    va_list rest;

    va_start(rest, format);
    size += vsnprintf(text + size, sizeof text - (size_t)size, format, rest);
    va_end(rest);
    send_text(gpu, process, kind, text, (size_t)size / 2);
    send_text(gpu, process, kind, text + size / 2, (size_t)(size - size / 2));
}

static void flood(uint32_t gpu, size_t size)
{
    static const char lines[] = "5 1 -1 @1(1) 0->1 1:ffffffff 0\n6 2 -1 @1(1) 0->1 0\n";
    static char text[64 * 1024];

    for (size_t i = 0; i < size; i++)
        text[i] = lines[i % (sizeof lines - 1)];
    send_text(gpu, OURS, 5, text, size);
}

/* A fault, an unmap, and three evictions that end in each of the forms that kernels have used. */
static void tell_of_faults(uint32_t gpu, size_t page, long long end)
{
    tell(gpu, OURS, 7, end - 700, "@%zx(%x) W\n", page + 1, gpu);
    tell(gpu, OURS, 7, end - 650, "@%zx(%x) R\n", page + 2, gpu);
    tell(gpu, OURS, 8, end - 400, "@%zx(%x) M\n", page + 1, gpu);
    tell(gpu, OURS, 8, end - 600, "@%zx(%x) U\n", page + 2, gpu);
    tell(gpu, OURS, 11, end - 400, "@%zx(%x) %x 1\n", page, 0x10, gpu);
    tell(gpu, OURS, 9, end - 400, "%x 0\n", gpu);
    tell(gpu, OURS, 10, end - 390, "%x R\n", gpu);
    tell(gpu, OURS, 10, end - 300, "%x\n", gpu);
    tell(gpu, OURS, 9, end - 200, "%x 1\n", gpu);
    tell(gpu, OURS, 10, end - 180, "%x %c\n", gpu, 0);
    tell(gpu, OURS, 9, end - 100, "%x 2\n", gpu);
    tell(gpu, OURS, 10, end - 70, "%x 0\n", gpu);
}

hsa_status_t hsa_amd_svm_prefetch_async(void *address, size_t size, hsa_agent_t agent,
                                        uint32_t count, const hsa_signal_t *after,
                                        hsa_signal_t completion)
{
    static hsa_agent_t home = {HOST};
    uint32_t gpu = GPU_ID(agent.handle == HOST ? home : agent);
    size_t page = (uintptr_t)address / (size_t)getpagesize(), pages = size / (size_t)getpagesize();
    struct timespec time;
    char range[64];

    REQUIRE(!count && !after && !completion.handle);
    clock_gettime(CLOCK_BOOTTIME, &time);

    long long end = time.tv_sec * 1000000000LL + time.tv_nsec;
    const char *error = fails("migration") ? " -12" : agent.handle == HOST ? " 0" : "";
    int trigger = agent.handle == HOST ? 2 : 0;
    snprintf(range, sizeof range, "@%zx(%zx) %x->%x", page, pages, GPU_ID(home), GPU_ID(agent));
    home = agent;
    if (fails("flood") || fails("old_flood")) {
        if (agent.handle == HOST + 1)
            flood(gpu, fails("flood") ? 64 * 1024 : 1000);
    } else if (fails("lines")) {
        tell(gpu, OURS, 5, end, "something new\n");
    } else if (fails("dropped")) {
        send_text(gpu, OURS, 5, "e 1 -1 3\n", 9);
    } else {
        for (enum process process = OURS; process <= ANOTHER; process++) {
            tell(gpu, process, 5, end - (long long)pages * NS_A_PAGE, "%s %x:ffffffff %d\n", range,
                 GPU_ID(agent), trigger);
            tell(gpu, process, 6, end, "%s %d%s\n", range, trigger, error);
        }
        if (agent.handle == HOST + 2)
            tell_of_faults(gpu, page, end);
    }
    return HSA_STATUS_SUCCESS;
}
