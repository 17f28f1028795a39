/* frozen.h: finds the chunks that hold frozen weights, and keeps the spilled ones sealed.
 *
 * A chunk is frozen once products have read it a few times over, and no other work has named it
 * meanwhile. Arguments do not say what a kernel does with a pointer, so to name is to write. This
 * is followed from --policy auto on, but only `overlap` seals anything.
 *
 * Enter without the heap lock. Sealing and lifting both wait for the GPU to come to rest, which
 * lets other threads move memory even if the caller is inside the gate. */
#ifndef OVERSPILL_CUDA_MOVE_FROZEN_H
#define OVERSPILL_CUDA_MOVE_FROZEN_H

#include "lib/cuda/move/launch_args.h"

static inline bool frozen_is_followed(void)
{
    return atomic_load_explicit(&heap_uses_ram, memory_order_acquire) &&
           heap_settings.policy >= POLICY_AUTO;
}

/* Before work is submitted, and in the same stay inside the gate: these lift the seals in its way.
 * The last is for work that may write anywhere, and for giving others a way into our memory. */
void frozen_before_launch(const struct launch *launch);
void frozen_before_write(CUdeviceptr addr, size_t bytes);
void frozen_before_unseen(void);

/* Where nothing is ever sealed, a launch can be noted afterwards, from the scan that heat makes.
 * This one needs the heap lock. */
void frozen_note_launch(const struct arguments *arguments);

/* A product reads this range. Returns the most that holds for any chunk of it. */
enum frozen { FROZEN_NOT, FROZEN_LATELY, FROZEN_NOW };
enum frozen frozen_note_read(CUdeviceptr addr, size_t bytes);
/* Under the heap lock. */
bool frozen_could_seal(const struct chunk *chunk);

/* Seals what has become frozen. Where the program is not `waiting`, only if that is long overdue.
 */
void frozen_tend(bool waiting);
/* Gives back the RAM of sealed chunks that were freed. */
void frozen_release(void);

/* The start of a range, as far as it lies in one chunk. If that is sealed, its bytes have not
 * changed since `since`, and can be read at `view` by work that is submitted before the gate is
 * left. */
struct frozen_piece {
    size_t bytes;
    CUdeviceptr view; /* 0 if it is not sealed */
    uint64_t since;
};
struct frozen_piece frozen_piece(CUdeviceptr addr, size_t bytes);

#endif
