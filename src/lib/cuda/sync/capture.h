/* capture.h: the stream captures under way in this process.
 *
 * Waiting for a whole context, or recording an event for one, spoils any capture in it, whichever
 * thread began it. So we do neither during a capture, and a capture does not begin in the middle of
 * either. */
#ifndef OVERSPILL_CUDA_SYNC_CAPTURE_H
#define OVERSPILL_CUDA_SYNC_CAPTURE_H

#include "lib/cuda/driver/driver.h"

bool capture_any(void);
bool capture_ever(void);
bool capture_by_this_thread(void);
bool capture_includes(CUstream stream);

/* Before an attempt to begin one. Pass the result to capture_abandon if the driver refuses. */
struct capture *capture_announce(CUstream stream);
void capture_abandon(struct capture *capture);

/* The capture of a stream that is about to be destroyed, or null. It counts until it is abandoned.
 */
struct capture *capture_detach(CUstream stream);

/* After an attempt to end a capture, or once its context is gone. */
void capture_ended(CUstream stream);
void capture_context_ended(CUcontext context);

/* Keeps captures from beginning, over calls that do not wait. False if one is under way. */
bool capture_lock_out(void);
void capture_let_in(void);

/* The same for one call that waits for a context. Its work may in turn be waiting for the thread
 * that wants to capture, so that thread is kept out only until the call must have reached the
 * driver. */
bool capture_begin_wait(void);
void capture_end_wait(void);

/* Lets this thread allocate and query while captures are under way. Hand the result back. */
unsigned capture_relax(void);
void capture_restore(unsigned mode);

#endif
