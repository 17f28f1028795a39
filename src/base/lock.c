#include "base/lock.h"

/* A bit for each rank. */
static _Thread_local unsigned held;

void lock_note_taking(enum lock_rank rank)
{
    assert(!lock_any_held_from(rank));
    held |= 1U << rank;
}

void lock_note_dropped(enum lock_rank rank)
{
    assert(lock_is_held(rank));
    held &= ~(1U << rank);
}

void lock_take(struct lock *lock)
{
    lock_note_taking(lock->rank);
    pthread_mutex_lock(&lock->mutex);
}

void lock_drop(struct lock *lock)
{
    lock_note_dropped(lock->rank);
    pthread_mutex_unlock(&lock->mutex);
}

bool lock_is_held(enum lock_rank rank)
{
    return held >> rank & 1;
}

bool lock_any_held_from(enum lock_rank rank)
{
    return held >> rank != 0;
}
