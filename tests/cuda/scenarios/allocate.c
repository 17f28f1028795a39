/* Each way to allocate, holding more than the card. */
#include "scenarios.h"

static CUresult plain_alloc(CUdeviceptr *at, size_t bytes)
{
    return cuMemAlloc(at, bytes);
}

static void plain_free(CUdeviceptr at, size_t bytes)
{
    (void)bytes;
    CU(cuMemFree(at));
}

static CUresult pitched_alloc(CUdeviceptr *at, size_t bytes)
{
    enum { WIDTH = 4000 };
    size_t pitch = 0;
    CUresult result = cuMemAllocPitch(at, &pitch, WIDTH, (bytes + WIDTH - 1) / WIDTH, 4);

    if (result == CUDA_SUCCESS) {
        EXPECT(pitch >= WIDTH);
        EXPECT_EQ(pitch % (size_t)gpu_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT), 0);
    }
    return result;
}

static CUresult ordered_alloc(CUdeviceptr *at, size_t bytes)
{
    return cuMemAllocAsync(at, bytes, NULL);
}

static void ordered_free(CUdeviceptr at, size_t bytes)
{
    (void)bytes;
    CU(cuMemFreeAsync(at, NULL));
}

static CUresult pool_alloc(CUdeviceptr *at, size_t bytes)
{
    static CUmemoryPool pool;

    if (!pool) {
        CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = vmm_device_properties(gpu_current()).location};
        /* As PyTorch sets it: the pool keeps all that it has ever held. */
        cuuint64_t keep = UINT64_MAX;
        CU(cuMemPoolCreate(&pool, &properties));
        CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep));
    }
    return cuMemAllocFromPoolAsync(at, bytes, pool, NULL);
}

static CUresult own_alloc(CUdeviceptr *at, size_t bytes)
{
    return vmm_alloc(at, bytes, bytes % (8 * MIB) ? 2 * MIB : 8 * MIB);
}

/* For the experiments, which run without overspill: host backing that is made by hand. */
static CUresult mixed_alloc(CUdeviceptr *at, size_t bytes)
{
    return vmm_alloc_in("mixed", at, bytes, bytes / 2);
}

static CUresult numa_alloc(CUdeviceptr *at, size_t bytes)
{
    return vmm_alloc_in("numa", at, bytes, bytes / 2);
}

static void own_free(CUdeviceptr at, size_t bytes)
{
    CU(cuStreamSynchronize(NULL));
    vmm_free(at, bytes);
}

const struct allocator *allocator_named(const char *name)
{
    static const struct allocator allocators[] = {
        {"plain", 1, plain_alloc, plain_free},       {"pitched", 1, pitched_alloc, plain_free},
        {"ordered", 1, ordered_alloc, ordered_free}, {"pool", 1, pool_alloc, ordered_free},
        {"vmm", 2 * MIB, own_alloc, own_free},       {"mixed", 4 * MIB, mixed_alloc, own_free},
        {"numa", 4 * MIB, numa_alloc, own_free},
    };

    for (size_t i = 0; i < COUNT(allocators); i++)
        if (is(name, allocators[i].name))
            return &allocators[i];
    FAIL("no allocator is called %s", name);
}

struct allocators next_allocators(void)
{
    struct allocators list = {0};

    do {
        EXPECT(list.count < COUNT(list.items));
        list.items[list.count++] = allocator_named(next_word());
    } while (*words);
    return list;
}

/* hold HOW SIZE: HOW is an allocator, "small", "whole" (one allocation) or "capture". */
SCENARIO(hold)
{
    const char *how = next_word();
    size_t total = next_number() * MIB;
    bool capture = is(how, "capture"), small = is(how, "small"), whole = is(how, "whole");
    const struct allocator *allocator = allocator_named(capture || small || whole ? "plain" : how);
    size_t bytes = small ? 700 * KIB + 4 : whole ? total : total / 8 - 12 * KIB - 4;
    bytes = (bytes + allocator->unit - 1) / allocator->unit * allocator->unit;
    size_t count = (total + bytes - 1) / bytes;
    struct buffer *held = host_zeros(count * sizeof *held);
    CUgraphExec graph = NULL;

    gpu_start(0);
    CUstream stream = capture ? gpu_stream() : NULL;
    /* Relaxed is the one mode in which CUDA allows cuMemAlloc; PyTorch switches to it. */
    if (capture)
        CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (size_t i = 0; i < count; i++) {
        CU(allocator->alloc(&held[i].at, bytes));
        EXPECT_EQ(held[i].at % 256, 0);
        if (capture)
            CU(launch_add(held[i].at, held[i / 2].at, bytes, stream));
    }
    if (capture)
        graph = gpu_end_capture(stream);

    for (size_t i = 0; i < count; i++)
        held[i] = buffer_at(held[i].at, bytes);
    for (size_t i = 0; i < count; i++) {
        if (!capture)
            CU(launch_add(held[i].at, held[i / 2].at, bytes, stream));
        buffer_added(&held[i], &held[i / 2]);
    }
    if (capture)
        CU(cuGraphLaunch(graph, stream));
    CU(cuStreamSynchronize(stream));

    for (size_t i = 0; i < count; i++)
        buffer_check(&held[i]);
    for (size_t i = 0; i < count; i++)
        allocator->free(held[i].at, bytes);
    CU(cuCtxSynchronize());
    free(held);
}

/* churn ALLOCATOR SIZE: frees under work in flight, and what is freed can be had again. */
SCENARIO(churn)
{
    const struct allocator *allocator = allocator_named(next_word());
    size_t bytes = next_number() * MIB;
    CUdeviceptr at;

    gpu_start(0);
    struct buffer sum = buffer_new(4 * MIB);
    for (int round = 0; round < 10; round++) {
        CU(allocator->alloc(&at, bytes));
        struct buffer whole = buffer_at(at, bytes), tail = whole;
        tail.at += bytes - sum.bytes;
        tail.first += (uint32_t)((bytes - sum.bytes) / 4) * whole.step;
        CU(launch_spin(2, NULL));
        buffer_add(&sum, &tail, NULL);
        allocator->free(at, bytes);
    }
    buffer_free(&sum);
}

/* Stream-ordered memory may be freed on another stream, or by cuMemFree. */
SCENARIO(ordered_across_streams)
{
    CUdeviceptr at;
    CUevent used;

    gpu_start(0);
    CUstream first = gpu_stream(), second = gpu_stream();
    struct buffer sum = buffer_new(48 * MIB), term = buffer_new(48 * MIB);
    CU(cuEventCreate(&used, CU_EVENT_DISABLE_TIMING));
    for (int round = 0; round < 6; round++) {
        CU(launch_spin(2, first));
        CU(cuMemAllocAsync(&at, term.bytes, first));
        CU(cuMemcpyDtoDAsync(at, term.at, term.bytes, first));
        CU(launch_add(sum.at, at, sum.bytes, first));
        buffer_added(&sum, &term);
        CU(cuEventRecord(used, first));
        CU(cuStreamWaitEvent(second, used, 0));
        CU(cuMemFreeAsync(at, second));
    }
    CU(cuStreamDestroy(second));
    CU(cuMemAllocAsync(&at, term.bytes, first));
    CU(cuStreamSynchronize(first));
    CU(cuMemFree(at));
    buffer_free(&sum);
    /* And the other way round. */
    CU(cuMemFreeAsync(term.at, first));
    CU(cuStreamSynchronize(first));
}

/* A free in mid-capture must neither spoil the capture nor pull memory from under earlier work. */
SCENARIO(free_during_capture)
{
    CUdeviceptr scratch;

    gpu_start(0);
    CUstream capturing = gpu_stream(), other = gpu_stream();
    struct buffer sum = buffer_new(48 * MIB), term = buffer_new(48 * MIB);
    struct buffer doomed = buffer_new(48 * MIB);
    buffer_add(&sum, &doomed, other);
    CU(cuStreamSynchronize(other));

    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_RELAXED));
    CU(cuMemFree(doomed.at));
    /* Under capture this is a node of the graph, and comes from the driver's own pool. */
    CU(cuMemAllocAsync(&scratch, 4 * MIB, capturing));
    CU(cuMemsetD32Async(scratch, 0, MIB, capturing));
    CU(launch_add(sum.at, scratch, 4 * MIB, capturing));
    CU(cuMemFreeAsync(scratch, capturing));
    buffer_add(&sum, &term, capturing);
    CU(cuGraphLaunch(gpu_end_capture(capturing), capturing));
    CU(cuStreamSynchronize(capturing));

    /* The deferred free has to happen in the end: the test's --ram has no room for both. */
    doomed = buffer_new(48 * MIB);
    buffer_free(&doomed);
    buffer_free(&sum);
}

/* As expandable_segments and vLLM's sleep mode do: hold handles, unmap them and map them anew. */
SCENARIO(remap_own_handles)
{
    enum { PIECES = 6, PIECE = 20 << 20 };
    CUmemGenericAllocationHandle handles[PIECES], found;
    struct buffer held[PIECES];
    CUmemAllocationProp seen;
    CUdeviceptr range;
    unsigned long long access;

    gpu_start(0);
    CUmemAllocationProp properties = vmm_device_properties(gpu_current());
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.allocFlags.gpuDirectRDMACapable =
        gpu_attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    CU(cuMemAddressReserve(&range, PIECES * PIECE, 0, 0, 0));
    for (size_t i = 0; i < PIECES; i++) {
        CU(cuMemCreate(&handles[i], PIECE, &properties, 0));
        CU(cuMemMap(range + i * PIECE, PIECE, 0, handles[i], 0));
    }
    CU(vmm_grant(range, PIECES * PIECE, gpu_current()));
    for (size_t i = 0; i < PIECES; i++)
        held[i] = buffer_at(range + i * PIECE, PIECE);

    for (int round = 0; round < 2; round++) {
        heat_up(&held[PIECES - 1], NULL);
        CU(cuMemUnmap(range, PIECES * PIECE));
        for (size_t i = 0; i < PIECES; i++) {
            held[i].at = range + (round ? i : PIECES - 1 - i) * PIECE;
            CU(cuMemMap(held[i].at, PIECE, 0, handles[i], 0));
            CU(vmm_grant(held[i].at, PIECE, gpu_current()));
        }
        for (size_t i = 0; i < PIECES; i++) {
            buffer_check(&held[i]);
            CU(cuMemRetainAllocationHandle(&found, (void *)(held[i].at + MIB)));
            EXPECT_EQ(found, handles[i]);
            CU(cuMemGetAllocationPropertiesFromHandle(&seen, found));
            EXPECT_EQ(seen.location.type, CU_MEM_LOCATION_TYPE_DEVICE);
            EXPECT_EQ(seen.location.id, properties.location.id);
            CU(cuMemRelease(found));
            CU(cuMemGetAccess(&access, &properties.location, held[i].at));
            EXPECT_EQ(access, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        }
    }
    vmm_free(range, PIECES * PIECE);
    for (size_t i = 0; i < PIECES; i++)
        CU(cuMemRelease(handles[i]));
}

/* crowd SIZE COMMAND...: makes a real card as small as a simulated one, by holding the rest. */
SCENARIO(crowd)
{
    CUdeviceptr taken[256];
    size_t spare = next_number() * MIB;

    gpu_start(0);
    if (gpu_free_bytes() < spare)
        skip("needs more free VRAM");
    gpu_fill(spare, taken);
    pid_t child = child_start();
    if (child == 0) {
        execvp(words[0], words);
        FAIL("cannot run %s", words[0]);
    }
    _exit(child_wait(child));
}

void pool_keep_streams_apart(void)
{
    CUmemoryPool pool;

    CU(cuDeviceGetDefaultMemPool(&pool, gpu_current()));
    CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
}
