/* courier.h: passes descriptors between processes of one user. The socket is abstract, so nothing
 * is left behind; pidfd_getfd is not used because containers refuse it. */
#ifndef OVERSPILL_COURIER_H
#define OVERSPILL_COURIER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the thread that calls `serve` for each connection, once; callers take turns. Returns this
 * process's address, or 0. */
uint64_t courier_listen(void (*serve)(int connection));

/* Returns a connection to close, or -1. */
int courier_connect(uint64_t address);

/* One message, with a descriptor unless that is -1. A received descriptor is the caller's to close,
 * and `fd` may be null if none is expected. Both time out. */
bool courier_send(int connection, const void *message, size_t size, int fd);
bool courier_receive(int connection, void *message, size_t size, int *fd);

#endif
