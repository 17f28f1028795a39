/* seal.h: a sealed chunk is mapped read-only, so a copy of it cannot go stale: a write that we did
 * not foresee ends the context instead. Every call needs the heap lock.
 *
 * Our own copies read it through a view, which is a second mapping. The program does not know of
 * them, and may unmap its own address while one is still under way. */
#ifndef OVERSPILL_CUDA_STORE_SEAL_H
#define OVERSPILL_CUDA_STORE_SEAL_H

#include "lib/cuda/store/backing.h"

struct seal {
    CUdeviceptr addr; /* where the program has it read-only; 0 if it does not */
    CUdeviceptr view; /* 0 unless its bytes are known to be as they were at `since` */
    uint64_t since;   /* from heap_new_id */
};

/* These change the program's mapping, so the GPU must be idle and the gate closed. If the driver
 * refuses, the mapping stays as it was. */
bool seal_set(struct seal *seal, const struct card *card, const struct backing *backing,
              CUdeviceptr addr);
void seal_lift(struct seal *seal, const struct card *card, const struct backing *backing);

/* At any time: the bytes may change by another way, or are going. The view is only retired. */
void seal_distrust(struct seal *seal, const struct backing *backing);
/* The same, once the program's mapping is gone. */
void seal_forget(struct seal *seal, const struct backing *backing);

/* A retired view keeps its RAM until this, for which the GPU must be idle and the gate closed. */
void seal_free_retired(void);

/* These need no lock. */
bool seal_any_retired(void);
bool seal_any(void);
bool seal_ever(void);

#endif
