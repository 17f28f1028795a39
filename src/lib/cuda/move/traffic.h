/* traffic.h: charges address ranges to the chunks under them, in each card's placement state.
 * Every call needs the heap lock. Addresses that are not ours are ignored. */
#ifndef OVERSPILL_TRAFFIC_H
#define OVERSPILL_TRAFFIC_H

#include "lib/cuda/store/mapping.h"
#include "lib/pure/placement/reach.h"

/* Set when a round has gone on for so long that the job seems never to wait, or a rescue is due.
 * Needs no lock. */
extern atomic_bool traffic_overdue;

/* Whether anything is in host RAM now. If not, work need not be watched. */
bool traffic_matters(void);

/* As many as fit in the 32 KiB of arguments that a kernel may have. */
enum { MAX_POINTERS = 4096 };

/* The buffers of one launch or copy. Within `reach`, each runs to the next pointer that was seen,
 * or to the end of its allocation. */
void traffic_charge(const CUdeviceptr *pointers, size_t count, struct placement_reach reach);

/* Passes the card's totals on to the ledger. */
void traffic_publish(struct card *card);

#endif
