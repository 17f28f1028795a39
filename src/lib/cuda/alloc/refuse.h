/* refuse.h: PyTorch frees its cache only when an allocation is refused, and then asks again. If we
 * never refused, a job that fits would spill, and one whose shapes vary would fill RAM with dead
 * blocks. No other caller may be refused: cuBLAS and NCCL would die.
 *
 * The state is the calling thread's. */
#ifndef OVERSPILL_REFUSE_H
#define OVERSPILL_REFUSE_H

#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/caller.h"

/* Before each request. */
void refuse_note_caller(enum caller caller);

/* Under the heap lock, for a request that does not fit in VRAM. True if it is to be refused now,
 * because the caller will free its cache and try again. */
bool refuse_first(struct card *card, size_t bytes, bool could_spill);

/* Whether the current request was refused in that way, which is no failure. */
bool refuse_pending(void);

/* A request is over, and if it was a retry the next is not. With expandable segments one request
 * is many cuMemCreate calls, and ends with cuMemSetAccess or a failure. */
void refuse_request_ended(void);

/* The program asked how much memory is free. Straight after a refusal, that is PyTorch writing its
 * error message instead of retrying, so the process is never refused in this way again. */
void refuse_note_memory_query(void);

#endif
