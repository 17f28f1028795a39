#include "lib/cuda/probe/read_only.h"

#include "base/size.h"
#include "lib/cuda/driver/kernel.h"

#define BYTES (2 * MIB)

static bool allow(const struct probe *probe, CUdeviceptr addr, unsigned flags)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, probe->device}, flags};

    return cu.cuMemSetAccess(addr, BYTES, &access, 1) == CUDA_SUCCESS;
}

static bool show(const struct probe *probe, CUmemGenericAllocationHandle handle, unsigned flags,
                 CUdeviceptr *addr)
{
    return cu.cuMemAddressReserve(addr, BYTES, BYTES, 0, 0) == CUDA_SUCCESS &&
           cu.cuMemMap(*addr, BYTES, 0, handle, 0) == CUDA_SUCCESS && allow(probe, *addr, flags);
}

/* Adds a word's neighbour to it, and waits. */
static CUresult add(CUfunction kernel, CUdeviceptr word)
{
    CUdeviceptr neighbour = word + sizeof(uint32_t);
    uint64_t count = 1;
    CUresult rc = cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL,
                                    (void *[]){&word, &neighbour, &count}, NULL);

    return rc == CUDA_SUCCESS ? cu.cuStreamSynchronize(NULL) : rc;
}

static bool holds(CUdeviceptr word, uint32_t expected)
{
    uint32_t found = 0;

    return cu.cuMemcpyDtoH_v2(&found, word, sizeof found) == CUDA_SUCCESS && found == expected;
}

/* It takes the steps of a seal, a lift and another seal. The GPU has by then written through the
 * address, so a driver that left an old translation in place is caught as well. */
enum probe_result probe_read_only(const struct probe *probe, void (*about_to)(enum probe_result))
{
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = probe->host};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr addr, view;
    CUmodule module;
    CUfunction kernel;

    bool ready = cu.cuModuleLoadData(&module, KERNEL_PTX) == CUDA_SUCCESS &&
                 cu.cuModuleGetFunction(&kernel, module, KERNEL_NAME) == CUDA_SUCCESS &&
                 cu.cuMemCreate(&handle, BYTES, &prop, 0) == CUDA_SUCCESS &&
                 show(probe, handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, &addr) &&
                 cu.cuMemsetD32Async(addr, 1, 2, NULL) == CUDA_SUCCESS &&
                 cu.cuStreamSynchronize(NULL) == CUDA_SUCCESS &&
                 show(probe, handle, CU_MEM_ACCESS_FLAGS_PROT_READ, &view);
    bool lifts = ready && allow(probe, addr, CU_MEM_ACCESS_FLAGS_PROT_READ) && holds(addr, 1) &&
                 allow(probe, addr, CU_MEM_ACCESS_FLAGS_PROT_READWRITE) &&
                 add(kernel, addr) == CUDA_SUCCESS && holds(view, 2);
    if (!lifts || !allow(probe, addr, CU_MEM_ACCESS_FLAGS_PROT_READ))
        return PROBE_FAILS;

    /* A write that ends the whole process has not gone unnoticed either. */
    about_to(PROBE_WORKS);
    return add(kernel, addr) == CUDA_ERROR_ILLEGAL_ADDRESS ? PROBE_WORKS : PROBE_FAILS;
}
