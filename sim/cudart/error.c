/* Each thread's last error, and the names of errors. */
#include "runtime.h"

static _Thread_local cudaError_t last_error;

cudaError_t runtime_result(CUresult rc)
{
    if (rc != CUDA_SUCCESS && rc != CUDA_ERROR_NOT_READY)
        last_error = (cudaError_t)rc;
    return (cudaError_t)rc;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

/* These are the driver's words, which differ a little from the runtime's. */
const char *cudaGetErrorString(cudaError_t error)
{
    const char *text;
    driver_start();
    return CU(cuGetErrorString, (CUresult)error, &text) ? "unrecognized error code" : text;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *text;
    if (error == cudaErrorMemoryAllocation)
        return "cudaErrorMemoryAllocation";
    driver_start();
    return CU(cuGetErrorName, (CUresult)error, &text) ? "unrecognized error code" : text;
}
