/* heat.h: what the program's work touches, as the hooks report it. It is only ever a hint.
 * Every call is thread-safe and takes the heap lock itself. Launches and ranges are reported only
 * once heap_has_spilled, and with the gate held. */
#ifndef OVERSPILL_HEAT_H
#define OVERSPILL_HEAT_H

#include "lib/cuda/driver/driver.h"

struct launch {
    CUfunction function; /* may be a CUkernel */
    unsigned grid[3], block[3], shared_bytes;
    void **params, **extra;
};

/* A launch that the driver accepted. */
void heat_launch(const struct launch *launch);

/* A range that would cross the link `crossings` times if it were in host RAM. */
void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings);

/* While muted, this thread's work is ignored, since the caller has reported its operands exactly,
 * and the thread starts no optional move. */
void heat_mute(bool muted);
bool heat_is_muted(void);

/* A graph's work is reported once, even before any spill, and counts at each launch. */
void heat_graph_kernel(CUgraphExec exec, const struct launch *launch);
void heat_graph_range(CUgraphExec exec, CUdeviceptr addr, size_t bytes);
void heat_graph_launch(CUgraphExec exec);
void heat_graph_forget(CUgraphExec exec);

/* A module, library or context is gone, so function handles may be used again. */
void heat_code_unloaded(void);

/* The heap calls these two with its lock held. */
struct block;
void heat_block_created(struct block *block);
void heat_block_freed(struct block *block);

#endif
