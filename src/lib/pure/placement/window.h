/* window.h: what the latest rounds say for sure about a chunk's heat. */
#ifndef OVERSPILL_POLICY_WINDOW_H
#define OVERSPILL_POLICY_WINDOW_H

#include "lib/pure/placement/policy.h"

/* Two halves of `half` rounds each. */
struct policy_window {
    uint32_t half;
    float work;      /* of both halves */
    float scale[2];  /* from the crossings of a half to those of a whole window at that rate */
    float latest[2]; /* the same for each of the last two rounds */
    float doubt;     /* a factor above 1: how far heat may be off by chance */
};

struct policy_window policy_window(const struct policy_state *policy,
                                   const struct policy_chunk *chunks, size_t count, uint32_t half);

static inline bool policy_window_covers(const struct policy_window *window,
                                        const struct policy_heat *heat)
{
    return heat->age >= 2 * window->half;
}

/* The fewest and the most crossings to expect in another window as long as this one. */
float policy_heat_at_least(const struct policy_window *window, const struct policy_heat *heat);
float policy_heat_at_most(const struct policy_window *window, const struct policy_heat *heat);

/* Crossings per round, over up to `rounds` of the latest. */
float policy_heat_mean(const struct policy_heat *heat, uint32_t rounds);

#endif
