/* split.h: copies and memsets that the driver may not take whole: those that span VRAM and host
 * RAM, and those that name our memory from a card without access to it. Hold the gate. */
#ifndef OVERSPILL_SPLIT_H
#define OVERSPILL_SPLIT_H

#include "lib/cuda/driver/transfer.h"

/* False while every transfer is sure to be plain. Cheap. */
bool split_watching(void);

/* Counts a transfer of the program's as heat, and says whether it must go through split_submit. */
bool split_inspect(const struct transfer *transfer, CUstream stream);

/* Submits it in pieces. `blocking` is for the forms without Async, which wait as the driver would.
 */
CUresult split_submit(struct transfer transfer, CUstream stream, bool blocking);

/* Pins what a graph's copy or memset touches: the graph may have noted where the bytes live. */
void split_pin(const struct transfer *transfer);

/* A pitched copy between device addresses, for the library's own use. It is not counted as heat. */
CUresult split_copy(CUdeviceptr dst, size_t dst_pitch, CUdeviceptr src, size_t src_pitch,
                    size_t width, size_t height, CUstream stream);

#endif
