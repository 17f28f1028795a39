/* meter.h: times a job that has spilled, and notes in the ledger what spilling costs it.
 *
 * It takes the card's own time, from events on a stream of ours that has no work. It never waits:
 * an event that is not ready is looked at again at the program's next wait. */
#ifndef OVERSPILL_CUDA_MOVE_METER_H
#define OVERSPILL_CUDA_MOVE_METER_H

#include "lib/cuda/store/card.h"

/* After a wait of the program's, once the card's traffic is in the ledger. Hold no lock. */
void meter_at_wait(const struct card *card);

#endif
