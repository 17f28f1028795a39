#include "lib/cuda/sync/gate.h"

#include <stdatomic.h>

#include "base/lock.h"

#define CLOSED (1U << 31)

/* The number of threads inside, and the CLOSED bit. */
static atomic_uint state;
/* Held for as long as the gate is closed; waiting threads sleep on it. */
static struct lock closer = LOCK_WITH_RANK(RANK_GATE);
static atomic_bool used;
static const char *_Atomic bypassed_by;
static _Thread_local unsigned depth;

/* Loading first keeps threads that launch at once from passing a cache line back and forth. */
void gate_note_use(void)
{
    if (!atomic_load_explicit(&used, memory_order_relaxed))
        atomic_store_explicit(&used, true, memory_order_relaxed);
}

void gate_enter(void)
{
    if (depth++)
        return;
    assert(!lock_any_held_from(RANK_GATE));
    gate_note_use();
    while (atomic_fetch_add_explicit(&state, 1, memory_order_acquire) & CLOSED) {
        state--;
        lock_take(&closer);
        lock_drop(&closer);
    }
}

void gate_leave(void)
{
    assert(depth > 0);
    if (--depth == 0)
        atomic_fetch_sub_explicit(&state, 1, memory_order_release);
}

bool gate_is_entered(void)
{
    return depth > 0;
}

bool gate_close(struct deadline until)
{
    /* A thread that is inside has submitted nothing while it is here, so it steps out: two such
     * threads would otherwise wait for each other. */
    if (depth)
        state--;
    lock_take(&closer);
    state |= CLOSED;
    while (state != CLOSED) {
        if (!deadline_pause(until)) {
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
    lock_drop(&closer);
}

void gate_note_bypass(const char *cause)
{
    if (bypassed_by)
        return;
    gate_enter();
    bypassed_by = cause;
    gate_leave();
}

const char *gate_bypassed_by(void)
{
    return bypassed_by;
}

bool gate_was_used(void)
{
    return atomic_exchange_explicit(&used, false, memory_order_relaxed);
}
