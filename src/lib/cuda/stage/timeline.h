/* timeline.h: numbered points in a stream's work, which another stream can wait for. It starts as
 * zeros and a stream. Its events belong to the current context, and go with it. */
#ifndef OVERSPILL_CUDA_STAGE_TIMELINE_H
#define OVERSPILL_CUDA_STAGE_TIMELINE_H

#include "lib/cuda/driver/driver.h"

enum { TIMELINE_EVENTS = 256 };

struct timeline {
    CUstream stream;
    uint64_t marks; /* the number of the last, counting from 1 */
    CUevent events[TIMELINE_EVENTS];
};

/* Adds a mark after the stream's work so far. False if the driver refused. */
bool timeline_mark(struct timeline *timeline);

/* Has the later work of `waiter` wait for a mark, which may be 0 for none. */
bool timeline_await(const struct timeline *timeline, uint64_t mark, CUstream waiter);

/* Whether the GPU has passed every mark. */
bool timeline_is_done(const struct timeline *timeline);

#endif
