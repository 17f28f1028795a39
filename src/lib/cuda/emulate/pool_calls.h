/* pool_calls.h: the program's calls on memory pools, which must allow for what we serve in them. */
#ifndef OVERSPILL_CUDA_EMULATE_POOL_CALLS_H
#define OVERSPILL_CUDA_EMULATE_POOL_CALLS_H

#include "lib/cuda/driver/driver.h"

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *props);
CUresult pool_destroy(CUmemoryPool pool);
CUresult pool_trim(CUmemoryPool pool, size_t keep);
CUresult pool_get_attribute(CUmemoryPool pool, unsigned which, void *out);
CUresult pool_set_attribute(CUmemoryPool pool, unsigned which, void *value);

#endif
