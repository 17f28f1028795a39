/* balance.h: decides when and what to migrate. Enter without the contexts or heap lock. */
#ifndef OVERSPILL_BALANCE_H
#define OVERSPILL_BALANCE_H

#include "lib/cuda/store/internal.h"

/* The program waits anyway (a sync, a blocking copy, an allocation or a free) in a job that has
 * spilled. Restores each card's reserve, and makes the moves that will repay their cost. */
void balance_at_wait(void);

/* Before each launch in a job that has spilled, for jobs that never wait. It must be cheap. */
void balance_at_launch(void);

/* Moves about `bytes` of the coldest chunks out of VRAM, for the driver. True if any moved. */
bool balance_evict(struct card *card, size_t bytes);

#endif
