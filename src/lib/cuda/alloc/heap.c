/* The heap's lock, its start, and the calls that concern no one allocation. */
#include <pthread.h>

#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/move/balance.h"
#include "lib/cuda/store/internal.h"

/* A launch's local memory can take most of a GiB; the attempts add up to 4 GiB. */
enum { MAKE_ROOM_ATTEMPTS = 6 };
#define FIRST_EVICTION (64 * MIB)

struct ledger_settings heap_settings;
atomic_bool heap_has_spilled;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void heap_lock(void)
{
    pthread_mutex_lock(&lock);
}

void heap_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t heap_new_id(void)
{
    /* Far from the driver's own buffer ids, which count up from 1. */
    static uint64_t last = UINT64_C(1) << 62;

    return ++last;
}

void heap_start(void)
{
    heap_settings = ledger_join();
    trial_locate();
}

void heap_expect_context(CUdevice device)
{
    heap_lock();
    struct card *card = card_of(device);
    if (card)
        selftest_begin(card);
    heap_unlock();
}

size_t heap_spilled_bytes(CUdeviceptr addr, size_t bytes)
{
    size_t spilled = 0;

    heap_lock();
    for (size_t done = 0, run; done < bytes; done += run) {
        enum tier tier;
        run = mapping_run(addr + done, bytes - done, &tier);
        spilled += tier == TIER_RAM ? run : 0;
    }
    heap_unlock();
    return spilled;
}

void heap_pin(CUdeviceptr addr, size_t bytes)
{
    heap_lock();
    for (CUdeviceptr at = addr; at - addr < bytes && at < ADDRESS_LIMIT;) {
        struct mapping *mapping = mapping_at(at);
        if (mapping)
            mapping_chunk(mapping, at, &at)->pinned = true;
        else
            at = round_up(at + 1, GRANULE);
    }
    heap_unlock();
}

void heap_count(enum ledger_counter counter, uint64_t amount)
{
    heap_lock();
    struct card *card = card_current();
    if (card)
        ledger_count(card->ledger, counter, amount);
    heap_unlock();
}

void heap_adjust_info(CUdevice device, size_t *free_bytes, size_t *total_bytes)
{
    heap_lock();
    struct card *card = card_of(device);
    if (card) {
        bool advertise = heap_settings.advertise && heap_settings.policy != POLICY_OFF;

        if (free_bytes) {
            selftest_run(card);
            *free_bytes = smaller(*free_bytes, card_room(card));
            *free_bytes += advertise ? ledger_ram_room() : 0;
        }
        if (total_bytes) {
            *total_bytes = smaller(*total_bytes, ledger_vram_limit(card->ledger));
            *total_bytes += advertise ? ledger_ram_limit() : 0;
        }
    }
    heap_unlock();
}

void heap_after_wait(bool whole_card)
{
    freed_collect(whole_card ? COLLECT_AFTER_FULL_WAIT : COLLECT_AFTER_WAIT);
    if (!heap_has_spilled)
        return;

    heap_lock();
    struct card *card = card_current();
    /* A pool may keep idle memory for good, where chunks could come home. */
    if (card && card->bytes[TIER_RAM] && card_migrates(card))
        pool_release_idle(card);
    heap_unlock();
    balance_at_wait();
}

bool heap_make_room(CUdevice device, unsigned attempt)
{
    if (attempt >= MAKE_ROOM_ATTEMPTS)
        return false;
    if (freed_collect(COLLECT_IDLE))
        return true;

    heap_lock();
    struct card *card = device == CURRENT_CARD ? card_current() : card_if_used(device);
    heap_unlock();
    return card && balance_evict(card, FIRST_EVICTION << attempt);
}

CUresult heap_alloc_private(size_t bytes, CUdeviceptr *out)
{
    return WITH_ROOM(CURRENT_CARD, cu.cuMemAlloc_v2(out, bytes));
}

void heap_report_full(CUdevice device)
{
    heap_lock();
    struct card *card = card_of(device);
    heap_unlock();
    if (card)
        ledger_card_full(card->ledger);
}
