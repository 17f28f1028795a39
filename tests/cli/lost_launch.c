/* Preloaded, it stands for a card whose kernels report success and do nothing. */
#include <cuda.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
__attribute__((visibility("default"))) CUresult
cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
               unsigned bz, unsigned shared, CUstream stream, void **params, void **extra)
{
    return CUDA_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters) */
