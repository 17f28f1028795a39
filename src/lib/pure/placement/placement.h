/* placement.h: which chunks belong in VRAM.
 *
 * Pure: no driver calls, clock or locks. It counts work, not time, so the same calls always give
 * the same plans. The caller owns every structure, and all zeros is a valid start for each.
 *
 * Work is cut into rounds. A round lasts until the job has stopped reaching new memory for a
 * while, so it holds about two turns of whatever loop the job is in. A chunk's heat is how many
 * times its bytes would have crossed the link in a round. Two chunks change places when the
 * spilled one was the hotter in both halves of a window of rounds, by more than heat varies from
 * half to half, and by enough that the swap would have repaid its cost within two windows. */
#ifndef OVERSPILL_PLACEMENT_H
#define OVERSPILL_PLACEMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/pure/placement/starts.h"

enum { PLACEMENT_ROUNDS = 32 };

/* What is known of one chunk's use. */
struct placement_heat {
    uint64_t traffic;               /* bytes, in the open round */
    struct placement_starts starts; /* where the program's buffers begin */
    uint32_t age;                   /* rounds on record, up to PLACEMENT_ROUNDS */
    uint32_t plan;                  /* the plan that last moved it, counting from 1 */
    float totals[PLACEMENT_ROUNDS]; /* crossings in the last 1, 2, 3... closed rounds */
};

/* Chunks that are freed too soon to earn a history share one, for each tier. It stands for the
 * room that they take turns in. */
struct placement_churn {
    struct placement_heat heat;
    uint64_t vacant;      /* freed and not yet allocated again */
    uint64_t most, least; /* that was vacant in the open round */
    uint64_t size;        /* the difference of the two in the last closed one */
};

/* The state of one card. */
struct placement_state {
    uint64_t live;          /* bytes in chunks */
    uint64_t work;          /* traffic of the open round */
    uint64_t reached;       /* bytes in the chunks that it has used */
    uint64_t explored;      /* `reached` when it last grew by a fair share */
    uint64_t explored_at;   /* `work` at that moment */
    uint64_t last_explored; /* `explored` at the end of the last round */
    uint64_t link_work;     /* the part of `work` on spilled chunks */
    uint64_t rescue_work; /* the part of that on chunks that need rescuing, since the last rescue */
    float totals[PLACEMENT_ROUNDS];  /* work of the last 1, 2, 3... closed rounds */
    struct placement_churn churn[2]; /* in VRAM, and spilled */

    uint32_t rescues_in_vain;

    /* The last plan is watched. If it is undone before it has repaid, rounds get longer: each
     * step of `slowdown` doubles them. */
    uint32_t plans;
    uint32_t slowdown;
    double cost, saved; /* in bytes over the link */
};

struct placement_chunk {
    struct placement_heat *heat;
    void *owner; /* the caller's own */
    uint64_t size;
    bool spilled;
    bool fixed; /* may not move */
};

/* Work would put `bytes` on the link if this chunk were spilled. */
void placement_touch(struct placement_state *state, const struct placement_chunk *chunk,
                     uint64_t bytes);

/* A chunk was allocated or freed; moves are not reported. */
void placement_born(struct placement_state *state, const struct placement_chunk *chunk);
void placement_freed(struct placement_state *state, const struct placement_chunk *chunk);

/* Whether the open round is long enough to close. Where the program is not `waiting` anyway, that
 * takes much longer. */
bool placement_due(const struct placement_state *state, bool waiting);

/* Closes the round. `chunks` are all of the card's, and `room` is the VRAM that is free for them.
 * Fills `moves`, which has space for `count`, with the indexes of the chunks that should change
 * tier, and returns how many. Made in that order, they never need more than `room`. */
size_t placement_plan(struct placement_state *state, const struct placement_chunk *chunks,
                      size_t count, uint64_t room, uint32_t *moves);

/* The last plan could not be carried out in full, so it is not to be judged. */
void placement_cancel(struct placement_state *state);

/* Like placement_plan, but names the coldest chunks in VRAM, until they make up `bytes`. */
size_t placement_evict(const struct placement_chunk *chunks, size_t count, uint64_t bytes,
                       uint32_t *moves);

/* Likewise, but names the hottest spilled chunks, as far as they fit in `bytes`. */
size_t placement_fetch(const struct placement_chunk *chunks, size_t count, uint64_t bytes,
                       uint32_t *moves);

#endif
