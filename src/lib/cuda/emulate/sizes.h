/* sizes.h: how large and how full we tell the program that a card is. Hold no lock. */
#ifndef OVERSPILL_CUDA_EMULATE_SIZES_H
#define OVERSPILL_CUDA_EMULATE_SIZES_H

#include "lib/cuda/driver/driver.h"

/* Both turn the driver's figure into the one that the program should see. */
size_t sizes_total(CUdevice device, size_t total);
size_t sizes_free(CUdevice device, size_t free_bytes);

#endif
