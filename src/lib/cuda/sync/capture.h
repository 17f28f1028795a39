/* capture.h: the stream captures under way in this process.
 * Waiting for a context spoils any capture in it, whichever thread began it. */
#ifndef OVERSPILL_CAPTURE_H
#define OVERSPILL_CAPTURE_H

#include "lib/cuda/driver/driver.h"

bool capture_any(void);
bool capture_ever(void);
bool capture_includes(CUstream stream);

/* Call under contexts_lock_changes, so that no wait is in progress. */
void capture_began(CUstream stream);

/* After an attempt to end a capture, or once its stream or context is gone. */
void capture_ended(CUstream stream);
void capture_context_ended(CUcontext context);

/* Lets this thread allocate and query while captures are under way. Hand the result back. */
unsigned capture_relax(void);
void capture_restore(unsigned mode);

#endif
