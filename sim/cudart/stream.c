/* Streams and events. */
#include "runtime.h"

#include <string.h>

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *out, unsigned flags, int priority)
{
    IN_CONTEXT(CU(cuStreamCreateWithPriority, out, flags, priority));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *out, unsigned flags)
{
    return cudaStreamCreateWithPriority(out, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *out)
{
    return cudaStreamCreateWithPriority(out, cudaStreamDefault, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    IN_CONTEXT(CU(cuStreamDestroy, stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    IN_CONTEXT(CU(cuStreamQuery, stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    IN_CONTEXT(CU(cuStreamSynchronize, stream));
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    IN_CONTEXT(CU(cuStreamGetPriority, stream, priority));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    IN_CONTEXT(CU(cuStreamWaitEvent, stream, event, flags));
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags)
{
    IN_CONTEXT(CU(cuStreamAddCallback, stream, (CUstreamCallback)callback, data, flags));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    IN_CONTEXT(CU(cuLaunchHostFunc, stream, function, data));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *out, unsigned flags)
{
    IN_CONTEXT(CU(cuEventCreate, out, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *out)
{
    return cudaEventCreateWithFlags(out, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    WITHOUT_CONTEXT(CU(cuEventDestroy, event));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    WITHOUT_CONTEXT(CU(cuEventQuery, event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    WITHOUT_CONTEXT(CU(cuEventSynchronize, event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    IN_CONTEXT(CU(cuEventRecord, event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    IN_CONTEXT(CU(cuEventRecordWithFlags, event, stream, flags));
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    IN_CONTEXT(CU(cuEventElapsedTime, ms, start, end));
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t *handle, cudaEvent_t event)
{
    IN_CONTEXT(CU(cuIpcGetEventHandle, (CUipcEventHandle *)handle, event));
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t *out, cudaIpcEventHandle_t handle)
{
    CUipcEventHandle same;
    memcpy(&same, &handle, sizeof same);
    IN_CONTEXT(CU(cuIpcOpenEventHandle, out, same));
}
