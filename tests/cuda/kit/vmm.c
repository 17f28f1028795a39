#include "kit.h"

CUmemAllocationProp vmm_device_properties(CUdevice device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

CUresult vmm_grant(CUdeviceptr at, size_t bytes, CUdevice device)
{
    CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    return cuMemSetAccess(at, bytes, &access, 1);
}

CUmemAllocationProp vmm_properties(const char *place)
{
    CUmemAllocationProp properties = vmm_device_properties(gpu_current());

    if (is(place, "numa")) {
        int node = gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
        properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
        properties.location.id = node < 0 ? 0 : node;
    } else if (is(place, "host")) {
        properties.location.type = CU_MEM_LOCATION_TYPE_HOST;
        properties.location.id = 0;
    }
    return properties;
}

CUresult vmm_alloc_in(const char *place, CUdeviceptr *at, size_t bytes, size_t piece)
{
    CU(cuMemAddressReserve(at, bytes, 0, 0, 0));
    for (size_t done = 0; done < bytes; done += piece) {
        CUmemAllocationProp properties =
            vmm_properties(is(place, "mixed") && done >= bytes / 2 ? "numa" : place);
        CUmemGenericAllocationHandle handle;
        CUresult result = cuMemCreate(&handle, piece, &properties, 0);
        if (result != CUDA_SUCCESS) {
            if (done)
                CU(cuMemUnmap(*at, done));
            CU(cuMemAddressFree(*at, bytes));
            return result;
        }
        CU(cuMemMap(*at + done, piece, 0, handle, 0));
        CU(cuMemRelease(handle));
    }
    return vmm_grant(*at, bytes, gpu_current());
}

CUresult vmm_alloc(CUdeviceptr *at, size_t bytes, size_t piece)
{
    return vmm_alloc_in("vram", at, bytes, piece);
}

void vmm_free(CUdeviceptr at, size_t bytes)
{
    CU(cuMemUnmap(at, bytes));
    CU(cuMemAddressFree(at, bytes));
}
