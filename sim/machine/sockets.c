/* Preloaded to give each simulated machine its own abstract Unix socket names, as a separate
 * computer has. The cards of all machines have the same UUIDs, so programs that name a socket after
 * a card would otherwise find each other across machines.
 *
 * Binding adds the machine's suffix to the name. Connecting and sending try the name with that
 * suffix first, and then the plain name, which reaches what listens outside any simulated machine.
 */
#include "machine/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static char suffix[16];

/* The machine's variable is /proc/PID/fd/N, and no two machines have the same keeper. */
__attribute__((constructor)) static void name_machine(void)
{
    const char *path = getenv(MACHINE_VARIABLE);
    if (path)
        (void)snprintf(suffix, sizeof suffix, "@sim%ld",
                       strtol(path + strcspn(path, "123456789"), NULL, 10));
}

/* The length of this machine's form of an abstract name, or 0 for any other address. */
static socklen_t localize(const void *given, socklen_t length, struct sockaddr_un *local)
{
    size_t start = offsetof(struct sockaddr_un, sun_path), extra = strlen(suffix);
    if (!extra || !given || length <= start || length > sizeof *local)
        return 0;
    memcpy(local, given, length);
    if (local->sun_family != AF_UNIX || local->sun_path[0] != '\0')
        return 0;
    /* Some programs pass the whole structure, padded with zeros. The suffix replaces those. */
    while (length + extra > sizeof *local && local->sun_path[length - start - 1] == '\0')
        length--;
    if (length + extra > sizeof *local)
        return 0;
    memcpy(local->sun_path + (length - start), suffix, extra);
    return length + extra;
}

static bool nobody_there(long result)
{
    return result < 0 && errno == ECONNREFUSED;
}

EXPORT int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    struct sockaddr_un local;
    socklen_t own = localize(address.__sockaddr__, length, &local);
    return (int)(own ? syscall(SYS_bind, fd, &local, own)
                     : syscall(SYS_bind, fd, address.__sockaddr__, length));
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    struct sockaddr_un local;
    socklen_t own = localize(address.__sockaddr__, length, &local);
    long result = own ? syscall(SYS_connect, fd, &local, own) : 0;
    if (!own || nobody_there(result))
        result = syscall(SYS_connect, fd, address.__sockaddr__, length);
    return (int)result;
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    struct sockaddr_un local;
    struct msghdr own = *message;
    own.msg_name = &local;
    own.msg_namelen = localize(message->msg_name, message->msg_namelen, &local);
    long result = own.msg_namelen ? syscall(SYS_sendmsg, fd, &own, flags) : 0;
    if (!own.msg_namelen || nobody_there(result))
        result = syscall(SYS_sendmsg, fd, message, flags);
    return result;
}

EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags,
                      __CONST_SOCKADDR_ARG address, socklen_t length)
{
    struct iovec part = {(void *)data, size};
    struct msghdr message = {(void *)address.__sockaddr__, length, &part, .msg_iovlen = 1};
    return sendmsg(fd, &message, flags);
}
