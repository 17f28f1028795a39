/* Proves each mechanism on this driver before it is relied on, and steps down if one fails. */
#include "driver/kernel.h"
#include "heap/capture.h"
#include "heap/contexts.h"
#include "heap/internal.h"
#include "heap/numa.h"

enum { WORDS = 256 };

/* The stream is null if the card has no context yet, and the kernel if it could not be loaded: the
 * test then proves what it can. */
struct bench {
    struct card *card;
    CUstream stream;
    CUfunction kernel;
};

/* Whether the GPU can write, add to and read back the memory at `addr`. */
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

/* The test's granule is not the job's, so it stays out of the ledger. */
static CUresult try_backing(const struct bench *bench, CUdeviceptr addr, CUmemLocation location)
{
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    card_set own = card_bit(bench->card->device);
    CUmemGenericAllocationHandle handle;

    if (location.type != CU_MEM_LOCATION_TYPE_HOST)
        prop.requestedHandleTypes = bench->card->prop.requestedHandleTypes;
    CUresult rc = cu.cuMemCreate(&handle, GRANULE, &prop, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = backing_map(handle, addr, GRANULE, own, own);
    if (rc == CUDA_SUCCESS) {
        rc = works(bench, addr, location.type) ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
        (void)DRIVER_INSIST(cu.cuMemUnmap(addr, GRANULE));
    }
    (void)DRIVER_INSIST(cu.cuMemRelease(handle));
    return rc;
}

static void try_vmm(const struct bench *bench)
{
    struct card *card = bench->card;
    CUmemLocation locations[NUMA_LOCATIONS];
    int count =
        card->has_vmm && numa_is_safe(card->device) ? numa_locations(card->device, locations) : 0;
    CUdeviceptr addr;

    if (!count || cu.cuMemAddressReserve(&addr, GRANULE, GRANULE, 0, 0) != CUDA_SUCCESS)
        return;
    for (int i = 0; i < count && card->spillway == SPILLWAY_NONE; i++) {
        if (try_backing(bench, addr, locations[i]) == CUDA_SUCCESS) {
            card->spillway = SPILLWAY_VMM;
            card->host = locations[i];
        }
    }
    /* A move puts the other tier behind the same address. */
    if (card->spillway == SPILLWAY_VMM && heap_settings.policy == POLICY_AUTO &&
        cu.cuCtxRecordEvent && cu.cuFuncGetParamInfo) {
        CUresult rc = try_backing(bench, addr, card->prop.location);
        card->can_migrate = rc == CUDA_SUCCESS || rc == CUDA_ERROR_OUT_OF_MEMORY;
    }
    (void)DRIVER_INSIST(cu.cuMemAddressFree(addr, GRANULE));
}

static bool pinned_works(const struct bench *bench)
{
    CUdeviceptr addr;
    void *host;

    /* It needs a context, and freeing it waits for the GPU, which a capture forbids. */
    if (!bench->stream || capture_any())
        return true;
    if (DRIVER_INSIST(cu.cuMemHostAlloc(
            &host, GRANULE, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) != CUDA_SUCCESS)
        return false;

    bool good = DRIVER_INSIST(cu.cuMemHostGetDevicePointer_v2(&addr, host, 0)) == CUDA_SUCCESS &&
                (works(bench, addr, 1) || works(bench, addr, 2));
    (void)DRIVER_INSIST(cu.cuMemFreeHost(host));
    return good;
}

static void find_spillway(struct card *card, bool has_context)
{
    struct bench bench = {.card = card};
    CUmodule module = NULL;

    if (has_context && cu.cuStreamCreate(&bench.stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        bench.stream = NULL;
    /* Loading and unloading code may wait for the GPU. */
    if (!bench.stream || capture_any() || cu.cuModuleLoadData(&module, KERNEL_PTX) != CUDA_SUCCESS)
        module = NULL;
    if (module && cu.cuModuleGetFunction(&bench.kernel, module, KERNEL_NAME) != CUDA_SUCCESS)
        bench.kernel = NULL;

    card->spillway = SPILLWAY_NONE;
    card->can_migrate = false;
    try_vmm(&bench);
    if (card->spillway == SPILLWAY_NONE && pinned_works(&bench))
        card->spillway = SPILLWAY_PINNED;

    if (module)
        (void)DRIVER_INSIST(cu.cuModuleUnload(module));
    if (bench.stream)
        (void)DRIVER_INSIST(cu.cuStreamDestroy_v2(bench.stream));
}

static void publish(struct card *card)
{
    enum policy policy = heap_settings.policy;

    card->limitation = NULL;
    if (card->spillway == SPILLWAY_NONE) {
        policy = POLICY_OFF;
        card->limitation = "this driver failed the test of spilling; `overspill doctor` says more.";
    } else if (policy == POLICY_AUTO && !card->can_migrate) {
        policy = POLICY_STAGE;
        card->limitation =
            cu.cuCtxRecordEvent
                ? "this driver failed the test of moving memory, so what spills stays in RAM; "
                  "`overspill doctor` says more."
                : "this driver cannot move memory, so what spills stays in RAM; "
                  "driver 555 or newer is faster.";
    }
    ledger_note_policy(card->ledger, policy);
}

void selftest_run(struct card *card)
{
    struct visit visit;

    if (card->proven)
        return;
    if (heap_settings.policy == POLICY_OFF || !ledger_ram_limit()) {
        card->proven = true;
        ledger_note_policy(card->ledger, POLICY_OFF);
        return;
    }

    bool has_context = contexts_enter(card->device, &visit);
    if (has_context || !card->tested) {
        unsigned mode = capture_relax();
        find_spillway(card, has_context);
        capture_restore(mode);
        publish(card);
    }
    if (has_context)
        contexts_leave(&visit);
    card->tested = true;
    card->proven = has_context;
}
