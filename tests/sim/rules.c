/* Each case breaks one rule, and should never return. */
#include "case.h"

static void read_and_wait(CUdeviceptr address, uint64_t bytes)
{
    OK(LAUNCH(NULL, "read_u32", address, bytes / 4));
    OK(cuCtxSynchronize());
}

CASE(unmap_under_work)
{
    CUdeviceptr address = mapped(CHUNK, ON_DEVICE(0));
    OK(cuMemsetD8(address, 1, CHUNK));
    OK(cuMemUnmap(address, CHUNK));
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    FAILS(cuMemAlloc(&address, 1), ILLEGAL_ADDRESS);
}

/* A migration that waits for one stream and forgets another. */
CASE(remap_under_work)
{
    CUdeviceptr address = mapped(CHUNK, ON_DEVICE(0));
    OK(LAUNCH(new_stream(CU_STREAM_NON_BLOCKING), "read_u32", address, 1));
    OK(cuStreamSynchronize(NULL));
    OK(cuMemUnmap(address, CHUNK));
    back(address, CHUNK, ON_NODE(0));
    OK(cuCtxSynchronize());
}

CASE(read_past_the_end)
{
    read_and_wait(allocate(1000), 1004);
}

CASE(read_freed)
{
    CUdeviceptr address = allocate(CHUNK);
    OK(cuMemFree(address));
    read_and_wait(address, 4);
}

CASE(read_after_free_async)
{
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, 100, NULL));
    OK(cuMemFreeAsync(address, NULL));
    read_and_wait(address, 4);
}

CASE(free_under_work)
{
    CUdeviceptr address = allocate(CHUNK);
    OK(LAUNCH(NULL, "read_u32", address, 1));
    OK(cuMemFree(address));
    OK(cuCtxSynchronize());
}

CASE(read_pageable)
{
    uint32_t word = 0;
    read_and_wait((uintptr_t)&word, sizeof word);
}

CASE(read_without_access)
{
    CUdeviceptr address = reserve(CHUNK);
    CUmemGenericAllocationHandle handle;
    OK(create(&handle, CHUNK, ON_DEVICE(0)));
    OK(cuMemMap(address, CHUNK, 0, handle, 0));
    read_and_wait(address, 4);
}

CASE(write_read_only)
{
    CUdeviceptr address = mapped(CHUNK, ON_DEVICE(0));
    OK(cuMemSetAccess(address, CHUNK,
                      &(CUmemAccessDesc){ON_DEVICE(0), CU_MEM_ACCESS_FLAGS_PROT_READ}, 1));
    OK(LAUNCH(NULL, "fill_u32", address, 1, 1));
    OK(cuCtxSynchronize());
}

CASE(read_another_card)
{
    CUdeviceptr address = allocate(CHUNK);
    OK(cuCtxCreate(&context, NULL, 0, 1));
    read_and_wait(address, 4);
}

CASE(destroyed_stream)
{
    CUstream stream = new_stream(0);
    OK(cuStreamDestroy(stream));
    new_stream(0);
    cuStreamSynchronize(stream);
}

CASE(released_handle)
{
    CUmemGenericAllocationHandle handle;
    OK(create(&handle, CHUNK, ON_DEVICE(0)));
    OK(cuMemMap(reserve(CHUNK), CHUNK, 0, handle, 0));
    OK(cuMemRelease(handle));
    cuMemRelease(handle);
}

static void call_cuda(void *unused)
{
    cuStreamQuery(unused);
}

CASE(cuda_in_a_callback)
{
    OK(cuLaunchHostFunc(NULL, call_cuda, NULL));
    OK(cuCtxSynchronize());
}

CASE(pin_600_mib)
{
    pinned_words(300 * MIB / 4);
    mapped(300 * MIB, ON_HOST);
}

CASE(dereference_device_pointer)
{
    exit(*(volatile char *)allocate(1));
}
