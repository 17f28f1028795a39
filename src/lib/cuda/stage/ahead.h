/* ahead.h: under --policy overlap, weights are copied into a ring in VRAM on a stream of ours,
 * while the GPU is still busy with earlier products.
 *
 * Only sealed chunks are copied early. Whatever else a copy covers, or has been unsealed since, is
 * copied on the product's own stream just before the product, as in staging.
 *
 * A card has one ring, which serves one stream of one context at a time. Hold the gate from
 * ahead_begin to ahead_end, and no lock. */
#ifndef OVERSPILL_CUDA_STAGE_AHEAD_H
#define OVERSPILL_CUDA_STAGE_AHEAD_H

#include "lib/cuda/driver/driver.h"
#include "lib/pure/forecast.h"

struct ahead;

/* Null if the ring cannot serve this product. With `create` it is made if need be, which may evict.
 */
struct ahead *ahead_begin(CUstream stream, bool create);

/* The product reads a weight, spilled or not. */
void ahead_note_weight(struct ahead *ahead, struct extent weight);

/* The address of a copy that will be right when the product runs, or 0. At most twice a product. */
CUdeviceptr ahead_copy_of(struct ahead *ahead, struct extent input);

/* After the product is submitted. It starts to fetch what comes next. */
void ahead_end(struct ahead *ahead);

/* Outside a product: rearranges the weights, now and then. See frozen_tend for `waiting`. */
void ahead_tend(bool waiting);

void ahead_context_ended(CUcontext context);

#endif
