#include "lib/cuda/emulate/fd_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static int listener = -1;
static uint64_t own_address;
static void (*server)(int connection);

/* Makes a socket and applies bind or connect to it. */
static int open_socket(uint64_t address, bool listening)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length =
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "overspill-%016" PRIx64, address);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    if (listening ? bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, SOMAXCONN) == 0
                  : TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&name, size)) == 0)
        return fd;
    close(fd);
    return -1;
}

/* An abstract socket has no permissions, so each end checks who the other is. */
static bool trust(int connection)
{
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct ucred other;
    socklen_t size = sizeof other;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
           other.uid == geteuid() &&
           setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
           setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0;
}

static void *accept_all(void *unused)
{
    for (;;) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (connection >= 0) {
            if (trust(connection))
                server(connection);
            close(connection);
        } else if (errno == EBADF || errno == ENOTSOCK || errno == EINVAL) {
            return unused; /* the program closed it */
        } else {
            usleep(10000);
        }
    }
}

/* A child that kept the socket would leave importers waiting once its parent had gone. */
static void close_listener(void)
{
    close(listener);
}

uint64_t courier_listen(void (*serve)(int connection))
{
    uint64_t address;
    sigset_t all, before;
    pthread_t thread;

    if (own_address || getrandom(&address, sizeof address, 0) != sizeof address)
        return own_address;
    listener = open_socket(address, true);
    if (listener < 0)
        return 0;

    /* The program's signals are for its own threads. */
    server = serve;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, accept_all, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        close_listener();
        return 0;
    }
    pthread_detach(thread);
    pthread_atfork(NULL, NULL, close_listener);
    return own_address = address;
}

int courier_connect(uint64_t address)
{
    int connection = open_socket(address, false);

    if (connection < 0 || trust(connection))
        return connection;
    close(connection);
    return -1;
}

bool courier_send(int connection, const void *message, size_t size, int fd)
{
    union rights rights = {.space = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size}, .msg_iovlen = 1};

    if (fd >= 0) {
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(rights.space + CMSG_LEN(0), &fd, sizeof fd);
        header.msg_control = &rights;
        header.msg_controllen = sizeof rights;
    }
    return TEMP_FAILURE_RETRY(sendmsg(connection, &header, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool courier_receive(int connection, void *message, size_t size, int *fd)
{
    union rights rights = {.space = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){message, size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = fd ? CMSG_LEN(sizeof *fd) : 0};
    bool whole =
        TEMP_FAILURE_RETRY(recvmsg(connection, &header, MSG_CMSG_CLOEXEC)) == (ssize_t)size;

    if (!fd)
        return whole;
    if (rights.header.cmsg_type != SCM_RIGHTS || rights.header.cmsg_len != CMSG_LEN(sizeof *fd))
        return false;
    memcpy(fd, rights.space + CMSG_LEN(0), sizeof *fd);
    if (!whole)
        close(*fd);
    return whole;
}
