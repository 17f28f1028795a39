/* cuDNN's handles, version and errors. */
#include "handle.h"

#include <stdlib.h>

/* PyTorch refuses a cuDNN that is older than the one it was built with. */
enum { MAJOR = CUDNN_MAJOR, MINOR = MAJOR > 8 ? 99 : 9 };

enum status handle_launch(const struct handle *handle, struct stand_in *kernel,
                          const void *const *pointers, size_t count)
{
    return driver_launch(kernel, pointers, count, handle->stream) ? EXECUTION_FAILED : SUCCESS;
}

CUDNN_API enum status cudnnCreate(struct handle **out)
{
    if (driver_start())
        return NOT_INITIALIZED;
    *out = calloc(1, sizeof **out);
    return *out ? SUCCESS : HOST_ALLOCATION_FAILED;
}

CUDNN_API enum status cudnnSetStream(struct handle *handle, CUstream stream)
{
    handle->stream = stream;
    return SUCCESS;
}

CUDNN_API enum status cudnnGetStream(const struct handle *handle, CUstream *stream)
{
    *stream = handle->stream;
    return SUCCESS;
}

CUDNN_API size_t cudnnGetVersion(void)
{
    return MAJOR * (MAJOR > 8 ? 10000 : 1000) + MINOR * 100;
}

CUDNN_API size_t cudnnGetCudartVersion(void)
{
    return MAJOR > 8 ? CUDA_VERSION : 11080;
}

CUDNN_API enum status cudnnGetProperty(int which, int *value)
{
    *value = which == 0 ? MAJOR : which == 1 ? MINOR : 0;
    return SUCCESS;
}

CUDNN_API const char *cudnnGetErrorString(enum status status)
{
    switch (status) {
    case SUCCESS:
        return "CUDNN_STATUS_SUCCESS";
    case NOT_INITIALIZED:
        return "CUDNN_STATUS_NOT_INITIALIZED";
    case BAD_PARAM:
        return "CUDNN_STATUS_BAD_PARAM";
    case HOST_ALLOCATION_FAILED:
        return "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED";
    case EXECUTION_FAILED:
        return "CUDNN_STATUS_EXECUTION_FAILED";
    }
    return "the function is not simulated";
}

CUDNN_API void cudnnGetLastErrorString(char *message, size_t size)
{
    if (size)
        *message = '\0';
}
