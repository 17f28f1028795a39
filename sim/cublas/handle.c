/* handle.c: libcublas's handles and their settings. */
#include "cublas/handle.h"

#include <stdio.h>
#include <stdlib.h>

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    cublasStatus_t status = runtime_start();
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    *handle = runtime_new(sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    *value = type == MAJOR_VERSION ? runtime_major : 0;
    return CUBLAS_STATUS_SUCCESS;
}

#define ON_HANDLE(name, action, ...)                          \
    cublasStatus_t name(cublasHandle_t handle, ##__VA_ARGS__) \
    {                                                         \
        if (!runtime_owns(handle))                            \
            return CUBLAS_STATUS_NOT_INITIALIZED;             \
        action;                                               \
        return CUBLAS_STATUS_SUCCESS;                         \
    }

/* clang-format off */
ON_HANDLE(cublasDestroy_v2, free(handle))
ON_HANDLE(cublasGetVersion_v2, *version = runtime_major * 10000, int *version)
ON_HANDLE(cublasSetStream_v2, handle->stream = stream, CUstream stream)
ON_HANDLE(cublasGetStream_v2, *stream = handle->stream, CUstream *stream)
ON_HANDLE(cublasSetPointerMode_v2, handle->pointer_mode = mode, cublasPointerMode_t mode)
ON_HANDLE(cublasGetPointerMode_v2, *mode = handle->pointer_mode, cublasPointerMode_t *mode)
ON_HANDLE(cublasSetMathMode, handle->math_mode = mode, cublasMath_t mode)
ON_HANDLE(cublasGetMathMode, *mode = handle->math_mode, cublasMath_t *mode)
ON_HANDLE(cublasSetWorkspace_v2, (void)workspace; (void)bytes, void *workspace, size_t bytes)
/* clang-format on */

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "the simulated cuBLAS failed";
}

/* llama.cpp does not load without this, and calls it for few models. */
__attribute__((visibility("default"))) cublasStatus_t cublasStrsmBatched(void)
{
    (void)fputs("simgpu: cublasStrsmBatched is not simulated\n", stderr);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}
