/* traffic.h: charges address ranges to the chunks under them, in each card's policy.
 * Every call needs the heap lock. Addresses that are not ours are ignored. */
#ifndef OVERSPILL_TRAFFIC_H
#define OVERSPILL_TRAFFIC_H

#include "heap/internal.h"

/* Set when a round has gone on for so long that the job seems never to wait. Needs no lock. */
extern atomic_bool traffic_overdue;

/* The cards that have had a block. */
card_set traffic_cards(void);
/* Whether anything is in host RAM now. If not, work need not be watched. */
bool traffic_matters(void);

struct policy_state *traffic_policy(const struct card *card);
struct policy_chunk traffic_describe(struct chunk *chunk);

/* A range whose length is known. */
void traffic_range(CUdeviceptr addr, size_t bytes, unsigned crossings);

/* The buffers of one launch. Each runs to the next pointer that was seen, or to the end of its
 * allocation. */
void traffic_buffers(const CUdeviceptr *pointers, size_t count, unsigned crossings);

void traffic_block_created(struct block *block);
void traffic_block_freed(struct block *block);

/* Passes the card's totals on to the ledger. */
void traffic_publish(const struct card *card);

#endif
