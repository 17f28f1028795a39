#include "lib/cuda/emulate/ipc_server.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/local_socket.h"
#include "base/system.h"
#include "base/thread.h"

static struct descriptor listener;
static uint64_t own_address;
static void (*server)(int connection);

struct name {
    char text[32];
};

static struct name name_of(uint64_t address)
{
    struct name name;

    (void)snprintf(name.text, sizeof name.text, "overspill-%016" PRIx64, address);
    return name;
}

static void *accept_all(void *unused)
{
    for (;;) {
        int connection = local_socket_accept(&listener, (struct deadline){UINT64_MAX / 2});

        if (connection < 0 && errno == EBADF)
            return unused; /* the program closed it */
        if (connection >= 0) {
            server(connection);
            close(connection);
        }
    }
}

/* A child that kept the socket would leave importers waiting once its parent had gone. */
static void close_listener(void)
{
    descriptor_close(&listener);
}

uint64_t ipc_server_start(void (*serve)(int connection))
{
    if (own_address)
        return own_address;

    uint64_t address = random_number() | 1;
    server = serve;
    listener = local_socket_listen(name_of(address).text);
    if (!listener.number || !thread_start("overspill-ipc", accept_all, NULL)) {
        close_listener();
        return 0;
    }
    pthread_atfork(NULL, NULL, close_listener);
    return own_address = address;
}

int ipc_server_connect(uint64_t address)
{
    return local_socket_connect(name_of(address).text);
}
