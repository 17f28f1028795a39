/* traffic.h: charges address ranges to the chunks under them, in each card's policy.
 * Every call needs the heap lock. Addresses that are not ours are ignored. */
#ifndef OVERSPILL_TRAFFIC_H
#define OVERSPILL_TRAFFIC_H

#include "lib/cuda/store/internal.h"
#include "lib/pure/placement/kernel.h"

/* Set when a round has gone on for so long that the job seems never to wait. Needs no lock. */
extern atomic_bool traffic_overdue;

/* The cards that have had a block. */
card_set traffic_cards(void);
/* Whether anything is in host RAM now. If not, work need not be watched. */
bool traffic_matters(void);

struct policy_state *traffic_policy(const struct card *card);
struct policy_chunk traffic_describe(struct chunk *chunk);

/* As many as fit in the 32 KiB of arguments that a kernel may have. */
enum { MAX_POINTERS = 4096 };

/* The buffers of one launch or copy. Within `reach`, each runs to the next pointer that was seen,
 * or to the end of its allocation. */
void traffic_charge(const CUdeviceptr *pointers, size_t count, struct policy_reach reach);

void traffic_block_created(struct block *block);
void traffic_block_freed(struct block *block);

/* Passes the card's totals on to the ledger. */
void traffic_publish(const struct card *card);

#endif
