/* numa.h: on some machines with several NUMA nodes, the first host-backed cuMemCreate crashes the
 * process. There we let a child process try it first. */
#ifndef OVERSPILL_NUMA_H
#define OVERSPILL_NUMA_H

#include "driver/driver.h"

/* A child can use CUDA only if it was forked `before_init`. */
void numa_probe(bool before_init);
bool numa_is_safe(CUdevice device);

/* The places where a card's host backing could be, best first. Returns how many. */
enum { NUMA_LOCATIONS = 2 };
int numa_locations(CUdevice device, CUmemLocation out[NUMA_LOCATIONS]);

#endif
