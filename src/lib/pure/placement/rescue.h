/* rescue.h: swaps that cannot wait for a round to end. Pure.
 *
 * A job loads its weights first, so they get the VRAM, and the buffers that it then works in spill.
 * The planner needs two rounds of a chunk's history, which can take many slow steps. But a new
 * chunk that has already crossed the link more often than a swap would cost has lost that much
 * whatever comes next, so it changes places at once with one that has hardly been used. */
#ifndef OVERSPILL_PURE_PLACEMENT_RESCUE_H
#define OVERSPILL_PURE_PLACEMENT_RESCUE_H

#include "lib/pure/placement/placement.h"

/* After placement_touch, with the same arguments. */
void placement_rescue_note(struct placement_state *state, const struct placement_chunk *chunk,
                           uint64_t bytes);

bool placement_rescue_due(const struct placement_state *state);

/* Like placement_plan, but it leaves the round open. */
size_t placement_rescue(struct placement_state *state, const struct placement_chunk *chunks,
                        size_t count, uint64_t room, uint32_t *moves);

#endif
