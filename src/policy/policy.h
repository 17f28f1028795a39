/* policy.h: which chunks belong in VRAM.
 *
 * Pure: no driver calls, clock or locks. It counts work, not time, so the same calls always give
 * the same plans. */
#ifndef OVERSPILL_POLICY_H
#define OVERSPILL_POLICY_H

#include <stdint.h>

/* What is known of one chunk's use. All zeros is a chunk that was never used. */
struct policy_heat {
    uint64_t traffic;
};

#endif
