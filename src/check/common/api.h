/* api.h: the driver's calls under the names that cuda.h gives them. They are found with dlsym, as
 * the CUDA runtime finds them, so they are our hooks if the library is preloaded. */
#ifndef OVERSPILL_CHECK_API_H
#define OVERSPILL_CHECK_API_H

#include "lib/cuda/driver/driver.h"

/* The second column is the suffix of the symbol. */
/* clang-format off */
#define API_CALLS(X) \
    X(cuInit, ) X(cuDriverGetVersion, ) X(cuGetErrorName, ) X(cuDeviceGetCount, ) \
    X(cuDeviceGetAttribute, ) X(cuDevicePrimaryCtxRetain, ) X(cuDevicePrimaryCtxReset, _v2) \
    X(cuCtxPushCurrent, _v2) X(cuCtxGetDevice, ) X(cuCtxSynchronize, ) \
    X(cuModuleLoadData, ) X(cuModuleGetFunction, ) X(cuLaunchKernel, ) \
    X(cuStreamCreate, ) X(cuStreamDestroy, _v2) X(cuStreamSynchronize, ) \
    X(cuStreamBeginCapture, _v2) X(cuStreamEndCapture, ) X(cuGraphInstantiateWithFlags, ) \
    X(cuGraphLaunch, ) X(cuEventCreate, ) X(cuEventRecord, ) X(cuEventQuery, ) \
    X(cuEventSynchronize, ) X(cuEventElapsedTime, ) \
    X(cuMemAlloc, _v2) X(cuMemFree, _v2) X(cuMemAllocAsync, ) X(cuMemFreeAsync, ) \
    X(cuMemGetInfo, _v2) X(cuMemHostAlloc, ) X(cuMemHostGetDevicePointer, _v2) X(cuMemFreeHost, ) \
    X(cuMemGetAddressRange, _v2) X(cuPointerGetAttribute, ) \
    X(cuMemAddressReserve, ) X(cuMemAddressFree, ) X(cuMemCreate, ) X(cuMemRelease, ) \
    X(cuMemMap, ) X(cuMemUnmap, ) X(cuMemSetAccess, ) X(cuMemGetAllocationGranularity, ) \
    X(cuMemRetainAllocationHandle, ) X(cuMemExportToShareableHandle, ) \
    X(cuMemImportFromShareableHandle, ) X(cuIpcGetMemHandle, ) X(cuIpcOpenMemHandle, _v2) \
    X(cuIpcCloseMemHandle, ) \
    X(cuMemcpyAsync, ) X(cuMemcpyHtoD, _v2) X(cuMemcpyDtoH, _v2) X(cuMemcpyDtoD, _v2) \
    X(cuMemcpyHtoDAsync, _v2) X(cuMemcpyDtoHAsync, _v2) X(cuMemcpyDtoDAsync, _v2) \
    X(cuMemcpy2DAsync, _v2) X(cuMemcpy3DAsync, _v2) X(cuMemsetD8, _v2) X(cuMemsetD8Async, ) \
    X(cuMemsetD32, _v2) X(cuMemsetD32Async, ) X(cuMemsetD2D8Async, )
/* clang-format on */

#define API_DECLARE(name, suffix) extern __typeof__(((struct driver *)0)->name##suffix) name;
API_CALLS(API_DECLARE)

/* Values from cuda.h that the library has no use for. */
enum {
    ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    ATTRIBUTE_HOST_NUMA_VMM_SUPPORTED = 141,
    ATTRIBUTE_HOST_VMM_SUPPORTED = 145,
    CAPTURE_MODE_GLOBAL = 0,
};

/* Returns the driver's library. A call that it lacks then gives CUDA_ERROR_NOT_FOUND. */
void *api_load(void);

/* A result's name without its CUDA_ERROR_, or "ok". */
const char *brief(CUresult result);

#define CU(call) api_require(#call, call)
void api_require(const char *call, CUresult result);

#endif
