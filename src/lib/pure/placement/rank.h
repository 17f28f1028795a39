/* rank.h: orders chunks by a score, in linear time. */
#ifndef OVERSPILL_PLACEMENT_RANK_H
#define OVERSPILL_PLACEMENT_RANK_H

#include <stddef.h>
#include <stdint.h>

struct placement_rank {
    float score; /* never negative */
    uint32_t index;
};

/* Sorts upwards. Scores within about 0.4% of each other keep their order, and so the chunks of one
 * buffer stay together. `scratch` has space for `count`. */
void placement_rank_sort(struct placement_rank *ranks, size_t count,
                         struct placement_rank *scratch);

#endif
