#include "lib/cuda/store/state.h"

struct ledger_settings heap_settings;
atomic_bool heap_uses_ram;

static struct lock lock = LOCK_WITH_RANK(RANK_HEAP);

void heap_lock(void)
{
    lock_take(&lock);
}

void heap_unlock(void)
{
    lock_drop(&lock);
}

uint64_t heap_new_id(void)
{
    /* Far from the driver's own buffer ids, which count up from 1. */
    static uint64_t last = UINT64_C(1) << 62;

    assert_heap_locked();
    return ++last;
}
