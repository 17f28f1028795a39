/* places.h: memory in a place that a word names.
 *
 *     plain   cuMemAlloc                 vram    cuMemCreate on the card
 *     pinned  cuMemHostAlloc             numa    cuMemCreate on the card's own NUMA node
 *     mixed   half vram, then half numa  host    cuMemCreate on any node */
#ifndef OVERSPILL_CHECK_PLACES_H
#define OVERSPILL_CHECK_PLACES_H

#include "check/common/api.h"

/* Skips if the driver refuses. */
CUdeviceptr place_alloc(const char *place, size_t bytes);

/* For the places that cuMemCreate makes. A failed vmm_alloc undoes nothing. */
CUmemAllocationProp place_properties(const char *place);
CUresult vmm_alloc(const char *place, CUdeviceptr *at, size_t bytes);
CUresult vmm_grant(CUdeviceptr at, size_t bytes, CUdevice device);
void vmm_free(CUdeviceptr at, size_t bytes);

/* Replaces the one mapping at `at` with `to`, keeping its bytes, as overspill's migration does. */
void migrate(CUdeviceptr at, size_t bytes, const char *to);

#endif
