/* heat.h: what the program's work touches, as the hooks report it. It is only ever a hint.
 * Enter without the heap lock. Work is reported once heap_uses_ram, from inside the gate. */
#ifndef OVERSPILL_CUDA_MOVE_HEAT_H
#define OVERSPILL_CUDA_MOVE_HEAT_H

#include "lib/cuda/move/launch_args.h"

/* A launch that the driver accepted. */
void heat_launch(const struct launch *launch);

/* A range that would cross the link `crossings` times if it were in host RAM. */
void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings);

/* Something that a product uses besides its operands: a workspace, a bias or an epilogue's buffer.
 * We cannot know how much, so it only draws its chunks to VRAM, and is not counted as traffic. */
void heat_accessory(CUdeviceptr addr, size_t bytes);

/* In between, this thread's work is one product, whose operands the caller has reported exactly and
 * keeps in that array. Whatever else its launches name is an accessory. */
void heat_begin_product(const struct address_range *operands, size_t count);
void heat_end_product(void);

/* A module, library or context is gone, so function handles may be used again. */
void heat_code_unloaded(void);

#endif
