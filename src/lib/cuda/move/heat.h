/* heat.h: what the program's work touches, as the hooks report it. It is only ever a hint.
 * Enter without the heap lock. Work is reported once heap_uses_ram, from inside the gate. */
#ifndef OVERSPILL_CUDA_MOVE_HEAT_H
#define OVERSPILL_CUDA_MOVE_HEAT_H

#include "lib/cuda/move/launch_args.h"

/* A launch that the driver accepted. */
void heat_launch(const struct launch *launch);

/* A range that would cross the link `crossings` times if it were in host RAM. */
void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings);

/* While muted, this thread's work is ignored, since the caller has reported it exactly. */
void heat_mute(bool muted);

/* A module, library or context is gone, so function handles may be used again. */
void heat_code_unloaded(void);

#endif
