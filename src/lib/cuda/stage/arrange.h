/* arrange.h: swaps frozen weights between the tiers, until the spilled ones are whole and evenly
 * spread over the step. They are all equally hot, so placement has no reason to undo that. */
#ifndef OVERSPILL_CUDA_STAGE_ARRANGE_H
#define OVERSPILL_CUDA_STAGE_ARRANGE_H

#include "lib/cuda/store/card.h"
#include "lib/pure/forecast.h"

/* All zeros is a valid start. */
struct arrangement {
    uint64_t looked_at; /* in the forecast's uses */
    unsigned times;     /* that weights were moved */
};

/* Hold no lock. It looks once a step at most, and far less often unless the program is `waiting`.
 */
void arrange(struct arrangement *arrangement, struct card *card, const struct forecast *forecast,
             uint64_t ring_bytes, bool waiting);

#endif
