/*
 * How librpd_tracer.so and its writer meet. The programs record into a temporary trace, and the
 * writer, a process of its own, follows that trace into the database.
 *
 * The writer is run as `hetrace-rpd FILE` with a socket for its stderr. It answers with
 * HT_RPD_READY and the value of HETRACE_SESSION, or with what is wrong. It ends, and removes the
 * trace, once no process holds a shared lock on HT_RPD_NAME_FILE. A process that sends one byte to
 * HT_RPD_SOCKET gets, once all that was recorded is in the file, any messages for its user.
 */
#ifndef HT_COMPAT_RPD_WRITER_PROTOCOL_H
#define HT_COMPAT_RPD_WRITER_PROTOCOL_H

#include "session/sys.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define HT_RPD_WRITER "hetrace-rpd"
#define HT_RPD_READY '='

/* In the trace. The first holds FILE as it was given, and the second leads to it. */
#define HT_RPD_NAME_FILE ".rpd-name"
#define HT_RPD_FILE_LINK ".rpd-file"
#define HT_RPD_SOCKET ".rpd-socket"

/* Returns a socket that is bound or connected, as `call` says; or -errno. */
static inline int ht_rpd_socket(const char *trace, long call)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder = ht_open(trace, O_PATH | O_DIRECTORY);
    int fd = folder < 0
                 ? folder
                 : (int)HT_SYS(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* The trace's own path may be too long for an address, and the main thread may have ended. */
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/" HT_RPD_SOCKET,
             folder);

    long error = fd < 0 ? 0 : ht_syscall(call, fd, (long)&address, sizeof address, 0, 0, 0);
    if (folder >= 0)
        ht_close(folder);
    if (error)
        ht_close(fd);
    return error ? (int)error : fd;
}

#endif
