/* spread.h: which weights should be the spilled ones, so that the link is busy all through a step.
 * Pure.
 *
 * Weights that spill were usually loaded last, and so are used together. The ring can then get
 * ahead by no more than its own size, and the link idles for the rest of the step. */
#ifndef OVERSPILL_PURE_SPREAD_H
#define OVERSPILL_PURE_SPREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spread_weight {
    uint64_t bytes, spilled;
    bool should_spill; /* the answer */
};

/* `weights` are in the order of their use. Chooses whole weights, evenly spaced, that make up about
 * as many bytes as are spilled now. Returns whether that is so much better as to repay moving. */
bool spread_choose(struct spread_weight *weights, size_t count, uint64_t ring_bytes);

#endif
