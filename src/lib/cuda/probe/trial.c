#include "lib/cuda/probe/trial.h"

#include "base/size.h"
#include "lib/cuda/driver/kernel.h"

#define BYTES (2 * MIB)
enum { WORDS = 256 };

/* Each part is null if it could not be had. */
struct bench {
    CUstream stream;
    CUmodule module;
    CUfunction kernel;
};

static struct bench bench_open(bool with_kernel)
{
    struct bench bench = {0};

    if (cu.cuStreamCreate(&bench.stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return (struct bench){0};
    if (!with_kernel || cu.cuModuleLoadData(&bench.module, KERNEL_PTX) != CUDA_SUCCESS)
        bench.module = NULL;
    else if (cu.cuModuleGetFunction(&bench.kernel, bench.module, KERNEL_NAME) != CUDA_SUCCESS)
        bench.kernel = NULL;
    return bench;
}

static void bench_close(const struct bench *bench)
{
    if (bench->module)
        (void)DRIVER_INSIST(cu.cuModuleUnload(bench->module));
    if (bench->stream)
        (void)DRIVER_INSIST(cu.cuStreamDestroy_v2(bench->stream));
}

static bool works(const struct bench *bench, CUdeviceptr addr, uint32_t value)
{
    CUdeviceptr src = addr + WORDS * sizeof value;
    uint64_t count = WORDS;
    uint32_t words[WORDS] = {0};
    uint32_t expected = value;

    if (!bench->stream)
        return true;
    CUresult rc = cu.cuMemsetD32Async(addr, value, 2 * WORDS, bench->stream);
    if (rc == CUDA_SUCCESS && bench->kernel) {
        rc = cu.cuLaunchKernel(bench->kernel, 1, 1, 1, WORDS, 1, 1, 0, bench->stream,
                               (void *[]){&addr, &src, &count}, NULL);
        expected += rc == CUDA_SUCCESS ? value : 0;
        /* A full card says nothing about this memory. */
        rc = rc == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : rc;
    }
    if (rc == CUDA_SUCCESS)
        rc = cu.cuMemcpyDtoHAsync_v2(words, addr, sizeof words, bench->stream);

    bool good =
        DRIVER_INSIST(cu.cuStreamSynchronize(bench->stream)) == CUDA_SUCCESS && rc == CUDA_SUCCESS;
    for (int i = 0; i < WORDS; i++)
        good &= words[i] == expected;
    return good;
}

static CUresult try_backing(const struct bench *bench, const struct trial *trial, CUdeviceptr addr,
                            CUmemLocation location)
{
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, trial->device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;

    if (location.type != CU_MEM_LOCATION_TYPE_HOST)
        prop.requestedHandleTypes = trial->handle_types;
    CUresult rc = cu.cuMemCreate(&handle, BYTES, &prop, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = cu.cuMemMap(addr, BYTES, 0, handle, 0);
    if (rc == CUDA_SUCCESS) {
        rc = cu.cuMemSetAccess(addr, BYTES, &access, 1);
        if (rc == CUDA_SUCCESS && !works(bench, addr, location.type))
            rc = CUDA_ERROR_NOT_SUPPORTED;
        (void)DRIVER_INSIST(cu.cuMemUnmap(addr, BYTES));
    }
    (void)DRIVER_INSIST(cu.cuMemRelease(handle));
    return rc;
}

enum verdict trial_of_vmm(const struct trial *trial, bool with_kernel)
{
    enum verdict verdict = VERDICT_FAILS;
    CUdeviceptr addr;

    if (cu.cuMemAddressReserve(&addr, BYTES, BYTES, 0, 0) != CUDA_SUCCESS)
        return verdict;

    struct bench bench = bench_open(with_kernel);
    if (try_backing(&bench, trial, addr, trial->host) == CUDA_SUCCESS) {
        CUresult rc = try_backing(&bench, trial, addr,
                                  (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, trial->device});
        verdict =
            rc == CUDA_SUCCESS || rc == CUDA_ERROR_OUT_OF_MEMORY ? VERDICT_REMAPS : VERDICT_WORKS;
    }
    bench_close(&bench);
    (void)DRIVER_INSIST(cu.cuMemAddressFree(addr, BYTES));
    return verdict;
}

CUresult trial_of_pinned(void)
{
    struct bench bench = bench_open(false);
    CUdeviceptr addr;
    void *host;

    if (!bench.stream)
        return CUDA_SUCCESS;

    bool good =
        cu.cuMemHostAlloc(&host, BYTES, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) ==
        CUDA_SUCCESS;
    if (good) {
        good = cu.cuMemHostGetDevicePointer_v2(&addr, host, 0) == CUDA_SUCCESS &&
               works(&bench, addr, 1);
        (void)DRIVER_INSIST(cu.cuMemFreeHost(host));
    }
    bench_close(&bench);
    return good ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}
