/* rank.h: orders chunks by a score, in linear time. */
#ifndef OVERSPILL_POLICY_RANK_H
#define OVERSPILL_POLICY_RANK_H

#include <stddef.h>
#include <stdint.h>

struct policy_rank {
    float score; /* never negative */
    uint32_t index;
};

/* Sorts upwards. Scores within about 0.4% of each other keep their order, and so the chunks of one
 * buffer stay together. `scratch` has space for `count`. */
void policy_rank_sort(struct policy_rank *ranks, size_t count, struct policy_rank *scratch);

#endif
