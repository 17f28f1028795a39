/* deadline.h: the way out of a wait. */
#ifndef OVERSPILL_BASE_DEADLINE_H
#define OVERSPILL_BASE_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one has passed. */
struct deadline {
    uint64_t ns; /* on CLOCK_MONOTONIC, which all processes share */
};

struct deadline deadline_in_ms(uint64_t ms);
struct deadline deadline_earlier(struct deadline a, struct deadline b);
bool deadline_passed(struct deadline deadline);
/* Rounded up, so 0 only once it has passed. */
uint64_t deadline_ms_left(struct deadline deadline);

/* Sleeps briefly between two polls. False, and at once, if the deadline has passed. */
bool deadline_pause(struct deadline deadline);

#endif
