#include "check/common/gpu.h"

#include <time.h>

#include "check/common/scenario.h"

/* The build turns kernels.ptx into the bytes of an array. */
const char kernels_ptx[] = {
#include "kernels_ptx.inc"
    0};

static CUmodule kernels;

CUcontext gpu_start(CUdevice device)
{
    CUcontext context;
    int count = 0;

    api_load();
    CU(cuInit(0));
    CU(cuDeviceGetCount(&count));
    if (device >= count)
        skip("needs another card");
    CU(cuDevicePrimaryCtxRetain(&context, device));
    CU(cuCtxPushCurrent(context));
    CU(cuModuleLoadData(&kernels, kernels_ptx));
    return context;
}

CUdevice gpu_current(void)
{
    CUdevice current = 0;

    CU(cuCtxGetDevice(&current));
    return current;
}

int gpu_attribute(unsigned attribute)
{
    int value = 0;

    (void)cuDeviceGetAttribute(&value, attribute, gpu_current());
    return value;
}

size_t gpu_free_bytes(void)
{
    size_t figures[2] = {0};

    CU(cuMemGetInfo(&figures[0], &figures[1]));
    return figures[0];
}

CUstream gpu_stream(void)
{
    CUstream stream = NULL;

    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUgraphExec gpu_end_capture(CUstream stream)
{
    CUgraphExec exec = NULL;
    CUgraph graph = NULL;

    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

/* A kernel is loaded at its first use, so even finding it can run out of memory. */
static CUresult launch_square(const char *kernel, unsigned side, CUstream stream, void **arguments)
{
    CUfunction function;
    CUresult found = cuModuleGetFunction(&function, kernels, kernel);

    if (found != CUDA_SUCCESS)
        return found;
    return cuLaunchKernel(function, side, 1, 1, side, 1, 1, 0, stream, arguments, NULL);
}

CUresult launch(const char *kernel, CUstream stream, void **arguments)
{
    return launch_square(kernel, 256, stream, arguments);
}

CUresult launch_one_thread(const char *kernel, CUstream stream, void **arguments)
{
    return launch_square(kernel, 1, stream, arguments);
}

CUresult launch_add(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream)
{
    return launch("add_u32", stream, (void *[]){&dst, &src, &(uint64_t){bytes / 4}});
}

CUresult launch_spin(unsigned milliseconds, CUstream stream)
{
    return launch_one_thread("spin", stream, (void *[]){&(uint64_t){milliseconds * 1000000ULL}});
}

static CUevent started, stopped;

void stopwatch_start(void)
{
    if (!started) {
        CU(cuEventCreate(&started, 0));
        CU(cuEventCreate(&stopped, 0));
    }
    CU(cuEventRecord(started, NULL));
}

double stopwatch_milliseconds(void)
{
    float milliseconds;

    CU(cuEventRecord(stopped, NULL));
    CU(cuEventSynchronize(stopped));
    CU(cuEventElapsedTime(&milliseconds, started, stopped));
    return milliseconds;
}

double seconds_now(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
