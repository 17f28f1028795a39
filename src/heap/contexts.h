/* contexts.h: the contexts of this process.
 *
 * The contexts lock keeps two things from happening while we wait for the GPU: the start of a
 * capture, which the wait would spoil, and the end of a context. It does not nest. */
#ifndef OVERSPILL_CONTEXTS_H
#define OVERSPILL_CONTEXTS_H

#include "driver/driver.h"

void contexts_lock_use(void);     /* shared */
void contexts_lock_changes(void); /* exclusive */
void contexts_unlock(void);

/* Under contexts_lock_changes. Primary contexts need no registering. */
void contexts_created(CUcontext context, CUdevice device);
void contexts_ended(CUcontext context);

/* Under either lock: makes each live context of the cards in `devices` (a bit for each) current in
 * turn, and calls `act`. Stops at the first error. */
CUresult contexts_each(uint32_t devices, CUresult (*act)(CUcontext, void *), void *argument);
CUresult contexts_wait(uint32_t devices);

/* The rest need no lock. -1 or null where there is none. */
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
