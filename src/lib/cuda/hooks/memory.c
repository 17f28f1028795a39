/* The hooks that allocate, free, ask about and share memory. */
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/alloc/refuse.h"
#include "lib/cuda/emulate/ipc.h"
#include "lib/cuda/emulate/peers.h"
#include "lib/cuda/emulate/query.h"
#include "lib/cuda/emulate/vmm.h"
#include "lib/cuda/hooks/entry.h"
#include "lib/cuda/sync/contexts.h"

static CUresult native_plain(const struct request *request, CUdeviceptr *out)
{
    return cu.cuMemAlloc_v2(out, request->bytes);
}

static CUresult alloc_plain(CUdeviceptr *out, size_t bytes)
{
    return heap_alloc((struct request){.bytes = bytes, .native = native_plain}, out);
}

struct pitched {
    size_t pitch, width, height;
    unsigned element;
};

static CUresult native_pitched(const struct request *request, CUdeviceptr *out)
{
    struct pitched *shape = request->arguments;

    return cu.cuMemAllocPitch_v2(out, &shape->pitch, shape->width, shape->height, shape->element);
}

static CUresult alloc_pitched(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                              unsigned element)
{
    struct pitched shape = {0, width, height, element};
    struct request request = {.native = native_pitched, .arguments = &shape};
    int alignment = 0;

    (void)DRIVER_INSIST(cu.cuDeviceGetAttribute(&alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
                                                contexts_current_device()));
    if (alignment > 0)
        shape.pitch = round_up(width, (size_t)alignment);
    if (!pitch || shape.pitch < width || (element != 4 && element != 8 && element != 16) ||
        __builtin_mul_overflow(shape.pitch, height, &request.bytes))
        return cu.cuMemAllocPitch_v2(out, pitch, width, height, element);

    CUresult rc = heap_alloc(request, out);
    if (rc == CUDA_SUCCESS)
        *pitch = shape.pitch;
    return rc;
}

static CUresult native_ordered(const struct request *request, CUdeviceptr *out)
{
    return cu.cuMemAllocAsync(out, request->bytes, request->stream);
}

static CUresult native_from_pool(const struct request *request, CUdeviceptr *out)
{
    return cu.cuMemAllocFromPoolAsync(out, request->bytes, request->pool, request->stream);
}

static CUresult alloc_ordered(CUdeviceptr *out, size_t bytes, CUstream stream)
{
    return heap_alloc(
        (struct request){
            .bytes = bytes, .native = native_ordered, .ordered = true, .stream = stream},
        out);
}

static CUresult alloc_from_pool(CUdeviceptr *out, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    struct request request = {.bytes = bytes,
                              .native = native_from_pool,
                              .ordered = true,
                              .stream = stream,
                              .pool = pool};

    return pool ? heap_alloc(request, out) : native_from_pool(&request, out);
}

static CUresult memory_info(REAL(cuMemGetInfo_v2), size_t *free_bytes, size_t *total_bytes)
{
    CUresult rc = real(free_bytes, total_bytes);

    refuse_note_memory_query();
    if (rc == CUDA_SUCCESS)
        heap_adjust_info(contexts_current_device(), free_bytes, total_bytes);
    return rc;
}

static CUresult total_memory(REAL(cuDeviceTotalMem_v2), size_t *bytes, CUdevice device)
{
    CUresult rc = real(bytes, device);

    if (rc == CUDA_SUCCESS)
        heap_adjust_info(device, NULL, bytes);
    return rc;
}

static CUresult open_shared(REAL(cuIpcOpenMemHandle), CUdeviceptr *out, CUipcMemHandle handle,
                            unsigned flags)
{
    return ipc_is_ours(&handle) ? ipc_open(out, &handle) : real(out, handle, flags);
}

static CUresult export_range(REAL(cuMemGetHandleForAddressRange), void *out, CUdeviceptr addr,
                             size_t bytes, unsigned type, unsigned long long flags)
{
    heap_pin(addr, bytes);
    return real(out, addr, bytes, type, flags);
}

static CUresult export_handle(REAL(cuMemExportToShareableHandle), void *out,
                              CUmemGenericAllocationHandle handle, unsigned type,
                              unsigned long long flags)
{
    CUresult rc = vmm_expose(&handle);

    return rc == CUDA_SUCCESS ? real(out, handle, type, flags) : rc;
}

static CUresult bind_handle(REAL(cuMulticastBindMem), CUmemGenericAllocationHandle group, size_t at,
                            CUmemGenericAllocationHandle handle, size_t offset, size_t bytes,
                            unsigned long long flags)
{
    CUresult rc = vmm_expose(&handle);

    return rc == CUDA_SUCCESS ? real(group, at, handle, offset, bytes, flags) : rc;
}

static CUresult bind_range(REAL(cuMulticastBindAddr), CUmemGenericAllocationHandle group, size_t at,
                           CUdeviceptr addr, size_t bytes, unsigned long long flags)
{
    heap_pin(addr, bytes);
    return real(group, at, addr, bytes, flags);
}

MEMORY_HOOKS(DEFINE_HOOK)
