#include "lib/cuda/sync/gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define CLOSED (1U << 31)

/* The number of threads inside, and the CLOSED bit. */
static atomic_uint state;
/* Held for as long as the gate is closed; waiting threads sleep on it. */
static pthread_mutex_t closer = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth;

void gate_enter(void)
{
    if (depth++)
        return;
    while (atomic_fetch_add_explicit(&state, 1, memory_order_acquire) & CLOSED) {
        state--;
        pthread_mutex_lock(&closer);
        pthread_mutex_unlock(&closer);
    }
}

void gate_leave(void)
{
    if (--depth == 0)
        atomic_fetch_sub_explicit(&state, 1, memory_order_release);
}

bool gate_close(uint64_t deadline)
{
    /* A thread that is inside has submitted nothing while it is here, so it steps out: two such
     * threads would otherwise wait for each other. */
    if (depth)
        state--;
    pthread_mutex_lock(&closer);
    state |= CLOSED;
    while (state != CLOSED) {
        if (!gate_pause(deadline)) {
            gate_open();
            return false;
        }
    }
    return true;
}

void gate_open(void)
{
    if (depth)
        state++;
    state &= ~CLOSED;
    pthread_mutex_unlock(&closer);
}

uint64_t gate_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool gate_pause(uint64_t deadline)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    return gate_now() < deadline;
}
