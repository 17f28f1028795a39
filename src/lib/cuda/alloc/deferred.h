/* freed.h: allocations of ours that the program has freed but that we still hold, because the GPU
 * may be using them, a capture forbids waiting, or they are worth using again. */
#ifndef OVERSPILL_FREED_H
#define OVERSPILL_FREED_H

#include "lib/cuda/store/internal.h"

enum collection {
    COLLECT_SURPLUS,         /* the idle ones beyond what is worth keeping */
    COLLECT_AFTER_WAIT,      /* also those whose pool would give its memory back now */
    COLLECT_AFTER_FULL_WAIT, /* also those that cannot be given back without waiting for the card */
    COLLECT_IDLE,            /* all that the GPU is done with */
};

/* Enter without the contexts or heap lock. True if any memory was given back. */
bool freed_collect(enum collection collection);

/* The rest need the heap lock. */
bool freed_any(void);
/* Waits a while for the GPU to be done with them all, and drops the lock meanwhile. */
bool freed_await(void);
bool freed_reuse(CUcontext context, const struct request *request, CUdeviceptr *out);
void freed_sweep(CUcontext context);

#endif
