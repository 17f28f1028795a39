/* ring.h: which copies of weights the ring holds, and where. Pure; it starts as zeros and a size.
 *
 * The ring is a row of equal slots, and a copy takes a run of them. The caller works in passes. In
 * each it asks for the copies that it wants, the most urgent first, and a new copy displaces only
 * those that the pass has not asked for: first the ones that were last wanted longest ago. */
#ifndef OVERSPILL_PURE_RING_H
#define OVERSPILL_PURE_RING_H

#include "lib/pure/forecast.h"

enum { RING_SLOTS = 256 };
/* A copy's address has the same remainder by this as its source's. */
enum { RING_ALIGNMENT = 256 };

/* Work on one stream is numbered from 1, in the order in which it runs. */
struct ring_work {
    uint64_t product; /* the last that used some slots, on the program's stream */
    uint64_t fetch;   /* the last that filled them, on ours */
};

struct ring_copy {
    struct extent of; /* its size is 0 if no copy starts at this slot */
    uint64_t offset;
    uint64_t wanted; /* higher for a later pass, and for an earlier place in it */
    uint64_t filled; /* the caller's own; 0 in a new copy */
};

struct ring {
    uint64_t slot_bytes;
    uint64_t pass, asked;
    struct ring_copy copies[RING_SLOTS]; /* each at its first slot */
    struct ring_copy *owners[RING_SLOTS];
    struct ring_work work[RING_SLOTS]; /* it outlasts the copy that it was for */
};

void ring_start_pass(struct ring *ring);

/* The copy of `extent`, which is new if there was none. Null if there is no room in this pass. */
struct ring_copy *ring_want(struct ring *ring, struct extent extent);
void ring_drop(struct ring *ring, struct ring_copy *copy);

/* The latest work on any of a copy's slots, and noting more. */
struct ring_work ring_last_work(const struct ring *ring, const struct ring_copy *copy);
void ring_note_work(struct ring *ring, const struct ring_copy *copy, struct ring_work work);

#endif
