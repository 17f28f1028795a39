/* lend.h: what this process gives when another asks, and what it asks for in turn.
 *
 *     the other process     this one gives
 *     has a call failing    what is asked, even if it is busy and fits
 *     is spilling           all that is wished for, if it is resting;
 *                           down to an even split, if it is busy and spilling too;
 *                           nothing, if it is busy and fits
 *
 * Only a card's watcher calls these, with no lock. */
#ifndef OVERSPILL_CUDA_SHARE_LEND_H
#define OVERSPILL_CUDA_SHARE_LEND_H

#include "lib/cuda/store/card.h"
#include "lib/process/neighbours.h"

struct offer lend_survey(struct card *card, bool resting);
struct offer lend_borrowed(struct card *card, size_t bytes);
/* True if it gave anything. */
bool lend_wished(struct card *card, const struct plea *wish, bool resting);

/* For a process at work that has something in RAM: tells the others. True if there are any. */
bool lend_make_wish(struct card *card);

/* One loan or return holds the job up for as long as it takes, so it is at most this large. */
#define LEND_STEP (2 * GIB)

#endif
