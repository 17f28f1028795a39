#include "check/common/places.h"

#include "check/common/gpu.h"
#include "check/common/scenario.h"

CUmemAllocationProp place_properties(const char *place)
{
    int node = gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu_current()};

    if (is(place, "numa"))
        location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
    if (is(place, "host"))
        location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
}

CUresult vmm_grant(CUdeviceptr at, size_t bytes, CUdevice device)
{
    CUmemLocation card = {CU_MEM_LOCATION_TYPE_DEVICE, device};

    return cuMemSetAccess(at, bytes, &(CUmemAccessDesc){card, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                          1);
}

/* Only the mapping holds the handle afterwards. */
static CUresult back(CUdeviceptr at, size_t bytes, const char *place)
{
    CUmemAllocationProp properties = place_properties(place);
    CUmemGenericAllocationHandle handle;
    CUresult result = cuMemCreate(&handle, bytes, &properties, 0);

    if (result != CUDA_SUCCESS)
        return result;
    result = cuMemMap(at, bytes, 0, handle, 0);
    CU(cuMemRelease(handle));
    return result;
}

CUresult vmm_alloc(const char *place, CUdeviceptr *at, size_t bytes)
{
    bool mixed = is(place, "mixed");
    CUresult result = cuMemAddressReserve(at, bytes, 0, 0, 0);

    if (result == CUDA_SUCCESS)
        result = back(*at, mixed ? bytes / 2 : bytes, mixed ? "vram" : place);
    if (result == CUDA_SUCCESS && mixed)
        result = back(*at + bytes / 2, bytes / 2, "numa");
    return result == CUDA_SUCCESS ? vmm_grant(*at, bytes, gpu_current()) : result;
}

void vmm_free(CUdeviceptr at, size_t bytes)
{
    CU(cuMemUnmap(at, bytes));
    CU(cuMemAddressFree(at, bytes));
}

CUdeviceptr place_alloc(const char *place, size_t bytes)
{
    CUdeviceptr at = 0;
    CUresult result;
    void *host;

    if (is(place, "plain")) {
        result = cuMemAlloc(&at, bytes);
    } else if (is(place, "pinned")) {
        result = cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE);
        if (result == CUDA_SUCCESS)
            CU(cuMemHostGetDevicePointer(&at, host, 0));
    } else {
        result = vmm_alloc(place, &at, bytes);
    }
    if (result != CUDA_SUCCESS)
        skip("allocating in %s gave %s", place, brief(result));
    return at;
}

void migrate(CUdeviceptr at, size_t bytes, const char *to)
{
    CUmemGenericAllocationHandle old, fresh;
    CUmemAllocationProp properties = place_properties(to);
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
