#include "experiments.h"

const char *brief(CUresult result)
{
    const char *name = result_name(result);

    return result == CUDA_SUCCESS ? "ok" : strncmp(name, "CUDA_ERROR_", 11) ? name : name + 11;
}

CUdeviceptr place_alloc(const char *place, size_t bytes)
{
    CUdeviceptr at = 0;
    CUresult result;
    char reason[100];
    void *host;

    if (is(place, "plain")) {
        result = cuMemAlloc(&at, bytes);
    } else if (is(place, "pinned")) {
        result = cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE);
        if (result == CUDA_SUCCESS)
            CU(cuMemHostGetDevicePointer(&at, host, 0));
    } else {
        result = vmm_alloc_in(place, &at, bytes, is(place, "mixed") ? bytes / 2 : bytes);
    }
    if (result == CUDA_SUCCESS)
        return at;
    (void)snprintf(reason, sizeof reason, "allocating in %s gave %s", place, brief(result));
    skip(reason);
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

void migrate(CUdeviceptr at, size_t bytes, const char *to)
{
    CUmemGenericAllocationHandle old, fresh;
    CUmemAllocationProp properties = vmm_properties(to);
    CUdeviceptr aside;

    CU(cuCtxSynchronize());
    CU(cuMemCreate(&fresh, bytes, &properties, 0));
    CU(cuMemRetainAllocationHandle(&old, (void *)at));
    CU(cuMemUnmap(at, bytes));
    CU(cuMemAddressReserve(&aside, bytes, 0, 0, 0));
    CU(cuMemMap(aside, bytes, 0, old, 0));
    CU(cuMemMap(at, bytes, 0, fresh, 0));
    CU(vmm_grant(aside, bytes, gpu_current()));
    CU(vmm_grant(at, bytes, gpu_current()));
    CU(cuMemcpyDtoD(at, aside, bytes));
    CU(cuCtxSynchronize());
    vmm_free(aside, bytes);
    CU(cuMemRelease(old));
    CU(cuMemRelease(fresh));
}

void *open_cublas(void)
{
    static const char *const names[] = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"};

    for (size_t i = 0; i < COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY);
        if (library)
            return library;
    }
    skip("needs cuBLAS");
}
