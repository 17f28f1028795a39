/* contexts.h: the contexts of this process.
 *
 * A card's contexts lock keeps two things from happening while we wait for it: the start of a
 * capture, which the wait would spoil, and the end of a context. Each card has its own, since work
 * on one may be waiting for a thread that drives another. The locks do not nest. */
#ifndef OVERSPILL_CONTEXTS_H
#define OVERSPILL_CONTEXTS_H

#include "lib/cuda/driver/driver.h"
#include "lib/process/ledger.h"

enum { MAX_CARDS = LEDGER_CARDS };

/* Bit n stands for the card with ordinal n. */
typedef uint32_t card_set;

static inline card_set card_bit(CUdevice device)
{
    return device >= 0 && device < MAX_CARDS ? (card_set)1 << device : 0;
}

/* Both return what to give to contexts_unlock. */
card_set contexts_lock_use(card_set devices);    /* shared */
card_set contexts_lock_changes(CUdevice device); /* exclusive */
void contexts_unlock(card_set locked);

/* Under contexts_lock_changes. Primary contexts need no registering. */
void contexts_created(CUcontext context, CUdevice device);
void contexts_ended(CUcontext context, CUdevice device);

/* Under either lock: makes each live context of the cards in `devices` current in
 * turn, and calls `act`. Stops at the first error. */
CUresult contexts_each(card_set devices, CUresult (*act)(CUcontext, void *), void *argument);
CUresult contexts_wait(card_set devices);

/* The rest need no lock. -1 or null where there is none. */
int contexts_device_count(void);
card_set contexts_all_devices(void);
CUcontext contexts_of_stream(CUstream stream);
CUdevice contexts_current_device(void);
CUdevice contexts_device_of(CUcontext context);
CUcontext contexts_active_primary(CUdevice device);

/* Makes a context of `device` current, if one is already or its primary is active. */
struct visit {
    CUdevice retained; /* -1 if none */
    bool pushed;
};
bool contexts_enter(CUdevice device, struct visit *visit);
CUresult contexts_enter_this(CUcontext context, struct visit *visit);
void contexts_leave(const struct visit *visit);

#endif
