#include "lib/cuda/probe/probe.h"

#include "base/size.h"
#include "lib/cuda/driver/kernel.h"

#define BYTES (2 * MIB)
enum { WORDS = 256, ROW = WORDS * sizeof(uint32_t) };

uint8_t probe_link_speed;

/* Each part is null if it could not be had. */
struct tools {
    CUstream stream;
    CUmodule module;
    CUfunction kernel;
    void (*about_to)(enum probe_result);
};

static struct tools tools_open(bool with_kernel)
{
    struct tools tools = {0};

    if (cu.cuStreamCreate(&tools.stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return (struct tools){0};
    if (!with_kernel || cu.cuModuleLoadData(&tools.module, KERNEL_PTX) != CUDA_SUCCESS)
        tools.module = NULL;
    else if (cu.cuModuleGetFunction(&tools.kernel, tools.module, KERNEL_NAME) != CUDA_SUCCESS)
        tools.kernel = NULL;
    return tools;
}

static void tools_close(const struct tools *tools)
{
    if (tools->module)
        (void)DRIVER_UNDO(cu.cuModuleUnload(tools->module));
    if (tools->stream)
        (void)DRIVER_UNDO(cu.cuStreamDestroy_v2(tools->stream));
}

/* `rc` is from the work before, which has to be waited for even if it is an error. */
static bool row_holds(const struct tools *tools, CUresult rc, CUdeviceptr addr, uint32_t expected)
{
    uint32_t words[WORDS] = {0};

    if (rc == CUDA_SUCCESS)
        rc = cu.cuMemcpyDtoHAsync_v2(words, addr, ROW, tools->stream);

    bool good = cu.cuStreamSynchronize(tools->stream) == CUDA_SUCCESS && rc == CUDA_SUCCESS;
    for (int i = 0; i < WORDS; i++)
        good &= words[i] == expected;
    return good;
}

/* Sets one row, uploads a second, and has a kernel add the second to the first. */
static bool works(const struct tools *tools, CUdeviceptr addr, uint32_t value)
{
    CUdeviceptr src = addr + ROW;
    uint64_t count = WORDS;
    uint32_t words[WORDS], expected = value;

    if (!tools->stream)
        return true;
    for (int i = 0; i < WORDS; i++)
        words[i] = value;
    CUresult rc = cu.cuMemsetD32Async(addr, value, WORDS, tools->stream);
    if (rc == CUDA_SUCCESS)
        rc = cu.cuMemcpyHtoDAsync_v2(src, words, ROW, tools->stream);
    if (rc == CUDA_SUCCESS && tools->kernel) {
        rc = cu.cuLaunchKernel(tools->kernel, 1, 1, 1, WORDS, 1, 1, 0, tools->stream,
                               (void *[]){&addr, &src, &count}, NULL);
        expected += rc == CUDA_SUCCESS ? value : 0;
        /* A full card says nothing about this memory. */
        rc = rc == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : rc;
    }
    return row_holds(tools, rc, addr, expected);
}

/* The figure for what spilling costs needs the link's speed. Here we have host memory that nothing
 * else uses, which a running job cannot offer. The first try may meet a link that is still asleep.
 */
static void time_link(const struct tools *tools, CUdeviceptr addr)
{
    CUevent events[2];
    int made = 0;

    probe_link_speed = 0;
    while (tools->stream && made < 2 && cu.cuEventCreate(&events[made], 0) == CUDA_SUCCESS)
        made++;
    for (int i = 0; made == 2 && i < 3; i++) {
        float ms = 0;
        bool timed = cu.cuEventRecord(events[0], tools->stream) == CUDA_SUCCESS &&
                     cu.cuMemsetD32Async(addr, 0, BYTES / 4, tools->stream) == CUDA_SUCCESS &&
                     cu.cuEventRecord(events[1], tools->stream) == CUDA_SUCCESS;

        if (DRIVER_UNDO(cu.cuStreamSynchronize(tools->stream)) == CUDA_SUCCESS && timed &&
            cu.cuEventElapsedTime(&ms, events[0], events[1]) == CUDA_SUCCESS && ms > 0)
            probe_link_speed =
                larger(probe_link_speed,
                       smaller((uint64_t)(BYTES * 1e3 / ms / PROBE_SPEED_UNIT + 0.5), 127));
    }
    while (made--)
        (void)DRIVER_UNDO(cu.cuEventDestroy_v2(events[made]));
}

/* The driver types host backing as host memory, so it may hand this copy to the CPU. */
static bool copies_to_itself(const struct tools *tools, CUdeviceptr addr, uint32_t value)
{
    if (!tools->stream)
        return true;
    if (tools->about_to)
        tools->about_to(PROBE_COPY_FAILS);
    CUresult rc = cu.cuMemcpyDtoDAsync_v2(addr + 2 * ROW, addr + ROW, ROW, tools->stream);
    return row_holds(tools, rc, addr + 2 * ROW, value);
}

/* PROBE_NO_RAM also stands for VRAM that could not be had. */
static enum probe_result try_backing(const struct tools *tools, const struct probe *probe,
                                     CUdeviceptr addr, CUmemLocation location, bool rdma)
{
    bool on_host = location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = location,
                                .allocFlags.gpuDirectRDMACapable = rdma};
    CUmemAccessDesc access[] = {
        {{CU_MEM_LOCATION_TYPE_DEVICE, probe->device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    CUmemGenericAllocationHandle handle;
    enum probe_result result = PROBE_FAILS;

    if (location.type != CU_MEM_LOCATION_TYPE_HOST)
        prop.requestedHandleTypes = probe->handle_types;
    CUresult rc = cu.cuMemCreate(&handle, BYTES, &prop, 0);
    if (rc != CUDA_SUCCESS)
        return rc == CUDA_ERROR_OUT_OF_MEMORY ? PROBE_NO_RAM : PROBE_FAILS;

    if (cu.cuMemMap(addr, BYTES, 0, handle, 0) == CUDA_SUCCESS) {
        if (cu.cuMemSetAccess(addr, BYTES, access, 1 + (on_host && probe->cpu_access)) ==
                CUDA_SUCCESS &&
            works(tools, addr, location.type))
            result = on_host && probe->with_copy && !copies_to_itself(tools, addr, location.type)
                         ? PROBE_COPY_FAILS
                         : PROBE_WORKS;
        if (on_host && result == PROBE_WORKS)
            time_link(tools, addr);
        (void)DRIVER_UNDO(cu.cuMemUnmap(addr, BYTES));
    }
    (void)DRIVER_UNDO(cu.cuMemRelease(handle));
    return result;
}

/* Some cards claim to support RDMA with VMM, and then refuse access to such memory. */
static enum probe_result try_vram(const struct tools *tools, const struct probe *probe,
                                  CUdeviceptr addr)
{
    CUmemLocation vram = {CU_MEM_LOCATION_TYPE_DEVICE, probe->device};

    if (tools->about_to)
        tools->about_to(PROBE_WORKS);
    if (try_backing(tools, probe, addr, vram, probe->rdma) != PROBE_FAILS)
        return PROBE_REMAPS;
    if (probe->rdma && try_backing(tools, probe, addr, vram, false) != PROBE_FAILS)
        return PROBE_REMAPS_WITHOUT_RDMA;
    return PROBE_WORKS;
}

enum probe_result probe_host_vmm(const struct probe *probe, void (*about_to)(enum probe_result))
{
    CUdeviceptr addr;

    if (about_to)
        about_to(PROBE_FAILS);
    if (cu.cuMemAddressReserve(&addr, BYTES, BYTES, 0, 0) != CUDA_SUCCESS)
        return PROBE_FAILS;

    struct tools tools = tools_open(probe->with_kernel);
    tools.about_to = about_to;
    enum probe_result result = try_backing(&tools, probe, addr, probe->host, false);
    if (result == PROBE_WORKS)
        result = try_vram(&tools, probe, addr);
    tools_close(&tools);
    (void)DRIVER_UNDO(cu.cuMemAddressFree(addr, BYTES));
    return result;
}

bool probe_pinned(void)
{
    struct tools tools = tools_open(false);
    CUdeviceptr addr;
    void *host;

    if (!tools.stream)
        return true;

    bool good =
        cu.cuMemHostAlloc(&host, BYTES, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) ==
        CUDA_SUCCESS;
    if (good) {
        good = cu.cuMemHostGetDevicePointer_v2(&addr, host, 0) == CUDA_SUCCESS &&
               works(&tools, addr, 1);
        if (good)
            time_link(&tools, addr);
        (void)DRIVER_UNDO(cu.cuMemFreeHost(host));
    }
    tools_close(&tools);
    return good;
}
