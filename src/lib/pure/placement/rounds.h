/* rounds.h: what the planner needs of the bookkeeping in rounds.c. */
#ifndef OVERSPILL_POLICY_ROUNDS_H
#define OVERSPILL_POLICY_ROUNDS_H

#include "lib/pure/placement/policy.h"

/* No window can judge a chunk with fewer rounds on record. */
enum { POLICY_YOUNG = 2 };

void policy_close_round(struct policy_state *policy, const struct policy_chunk *chunks,
                        size_t count);

#endif
