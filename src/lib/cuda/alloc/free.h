/* free.h: cuMemFree and cuMemFreeAsync. Memory that we do not know goes to the driver. Hold no
 * lock. */
#ifndef OVERSPILL_CUDA_ALLOC_FREE_H
#define OVERSPILL_CUDA_ALLOC_FREE_H

#include "lib/cuda/driver/driver.h"

CUresult heap_free(CUdeviceptr addr);
CUresult heap_free_ordered(CUdeviceptr addr, CUstream stream);

#endif
