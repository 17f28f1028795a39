#include "case.h"

#include <stdio.h>
#include <sys/resource.h>

static uint64_t next_random(uint64_t below)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % below;
}

CASE(accounting)
{
    CUdeviceptr address;
    EQUAL(free_vram(), GIB - 300 * MIB);
    FAILS(cuMemAlloc(&address, 0), INVALID_VALUE);
    FAILS(cuMemAlloc(&address, SIZE_MAX), OUT_OF_MEMORY);
    FAILS(cuMemAlloc(&address, 725 * MIB), OUT_OF_MEMORY);
    FAILS(cuMemAddressReserve(&address, 100 * GIB << 10, 0, 0, 0), OUT_OF_MEMORY);
    CUdeviceptr small = allocate(1), other = allocate(512), large = allocate(CHUNK + 1);
    EQUAL(free_vram(), GIB - 306 * MIB);
    FAILS(cuMemFree(large + 512), INVALID_VALUE);
    OK(cuMemFree(small));
    FAILS(cuMemFree(small), INVALID_VALUE);
    OK(cuMemFreeAsync(other, NULL));
    FAILS(cuMemFreeAsync(other, NULL), INVALID_VALUE);
    OK(cuMemFree(large));
    EQUAL(free_vram(), GIB - 300 * MIB);
    EQUAL(statistics().allocations, 0);
}

/* Random copies and memsets among every kind of memory, against plain arrays. */
CASE(bytes_match_a_model)
{
    enum { SIZE = 4 * MIB, KINDS = 5 };
    CHECK(simgpu_set("border-copy=ok"));
    CUdeviceptr memory[KINDS] = {allocate(SIZE), allocate(SIZE), allocate(SIZE), reserve(SIZE),
                                 (uintptr_t)pinned_words(SIZE / 4)};
    CUipcMemHandle ticket;
    OK(cuIpcGetMemHandle(&ticket, memory[2]));
    back(memory[3], CHUNK, ON_DEVICE(0));
    back(memory[3] + CHUNK, CHUNK, ON_HOST);
    static unsigned char model[KINDS][SIZE], seen[SIZE];
    for (int round = 0; round < 600; round++) {
        uint64_t to = next_random(KINDS), from = (to + 1 + next_random(KINDS - 1)) % KINDS;
        uint64_t unit = next_random(2) ? 1 : 16384, bytes = next_random(MIB / unit / 2) * unit;
        uint64_t at = next_random((SIZE - bytes) / unit) * unit;
        uint64_t source = next_random((SIZE - bytes) / unit) * unit;
        uint16_t value = next_random(2) ? next_random(65536) : 0;
        if (round % 2) {
            OK(cuMemcpy(memory[to] + at, memory[from] + source, bytes));
            memcpy(model[to] + at, model[from] + source, bytes);
        } else {
            OK(cuMemsetD16(memory[to] + at / 2 * 2, value, bytes / 2));
            for (uint64_t i = 0; i < bytes / 2; i++)
                memcpy(model[to] + (at / 2 + i) * 2, &value, 2);
        }
    }
    for (int kind = 0; kind < KINDS; kind++) {
        OK(cuMemcpy((uintptr_t)seen, memory[kind], SIZE));
        EQUAL(memcmp(seen, model[kind], SIZE), 0);
    }
}

CASE(shaped_copies)
{
    unsigned char in[2][3][4], out[2][3][4] = {0};
    for (size_t i = 0; i < sizeof in; i++)
        ((unsigned char *)in)[i] = i + 1;
    CUarray array;
    CUdeviceptr rows;
    size_t pitch;
    OK(cuArray3DCreate(&array,
                       &(CUDA_ARRAY3D_DESCRIPTOR){4, 3, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}));
    OK(cuMemAllocPitch(&rows, &pitch, 4, 3, 4));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = in,
                                   .srcPitch = 4,
                                   .srcHeight = 3,
                                   .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .dstArray = array,
                                   .WidthInBytes = 4,
                                   .Height = 3,
                                   .Depth = 2}));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .srcArray = array,
                                   .srcZ = 1,
                                   .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .dstDevice = rows,
                                   .dstPitch = pitch,
                                   .WidthInBytes = 4,
                                   .Height = 3,
                                   .Depth = 1}));
    OK(cuMemsetD2D8(rows + 1, pitch, 99, 1, 2));
    CUDA_MEMCPY2D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = rows,
                          .srcPitch = pitch,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = out[1],
                          .dstPitch = 4,
                          .WidthInBytes = 4,
                          .Height = 3};
    OK(cuMemcpy2D(&down));
    in[1][0][1] = in[1][1][1] = 99;
    EQUAL(memcmp(in[1], out[1], sizeof in[1]), 0);
    down.Height = 4;
    FAILS(cuMemcpy2D(&down), INVALID_VALUE);

    CUstream stream = new_stream(0);
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    OK(cuMemcpyBatchAsync(&rows, &(CUdeviceptr){rows + 2 * pitch}, &(size_t){4}, 1, &order,
                          &(size_t){0}, 1, stream));
    EQUAL(word_at(rows), 0x18171615);
}

CASE(vmm_errors)
{
    CUdeviceptr address = reserve(4 * CHUNK);
    CUmemGenericAllocationHandle handle, again;
    FAILS(create(&handle, MIB, ON_DEVICE(0)), INVALID_VALUE);
    FAILS(create(&handle, CHUNK, ON_NODE(-1)), INVALID_VALUE);
    OK(create(&handle, 2 * CHUNK, ON_DEVICE(0)));
    FAILS(cuMemMap(address + 3 * CHUNK, 2 * CHUNK, 0, handle, 0), INVALID_VALUE);
    FAILS(cuMemMap(address, CHUNK, CHUNK, handle, 0), NOT_SUPPORTED);
    OK(cuMemMap(address, 2 * CHUNK, 0, handle, 0));
    FAILS(cuMemMap(address, 2 * CHUNK, 0, handle, 0), INVALID_VALUE);
    FAILS(cuMemsetD8(address, 0, 1), INVALID_VALUE);
    FAILS(grant(address, 3 * CHUNK, ON_DEVICE(0)), INVALID_VALUE);
    FAILS(grant(address, 2 * CHUNK, ON_NODE(0)), NOT_SUPPORTED);
    OK(grant(address, 2 * CHUNK, ON_DEVICE(0)));
    FAILS(cuMemUnmap(address, CHUNK), INVALID_VALUE);
    FAILS(cuMemAddressFree(address, 4 * CHUNK), INVALID_VALUE);
    FAILS(cuIpcGetMemHandle(&(CUipcMemHandle){0}, address), INVALID_VALUE);
    OK(cuMemRelease(handle));
    OK(cuMemRetainAllocationHandle(&again, (void *)(address + 5)));
    EQUAL(again, handle);

    back(address + 2 * CHUNK, CHUNK, ON_NODE(0));
    FAILS(cuMemsetD8(address, 1, 3 * CHUNK), INVALID_VALUE);
    FAILS(cuMemcpyDtoD(allocate(3 * CHUNK), address, 3 * CHUNK), INVALID_VALUE);
    OK(LAUNCH(NULL, "fill_u32", address, 3 * CHUNK / 4, 7));
    EQUAL(wrong_words(address, 3 * CHUNK, 7), 0);
    OK(grant(address + 2 * CHUNK, CHUNK, ON_NODE(0)));
    ++*(uint32_t *)(address + 2 * CHUNK);
    EQUAL(wrong_words(address, 3 * CHUNK, 7), 1);

    OK(cuMemUnmap(address, 3 * CHUNK));
    EQUAL(statistics().handles, 1);
    OK(cuMemRelease(again));
    FAILS(cuMemAddressFree(address, CHUNK), INVALID_VALUE);
    OK(cuMemAddressFree(address, 4 * CHUNK));
    struct simgpu_stats left = statistics();
    EQUAL(left.handles + left.mappings + left.reservations + left.host_bytes, 0);
}

static uint64_t attribute_of(CUpointer_attribute attribute, CUdeviceptr address)
{
    uint64_t value = 0;
    OK(cuPointerGetAttribute(&value, attribute, address));
    return value;
}

CASE(pointer_queries)
{
    CUdeviceptr plain = allocate(1000), range = reserve(2 * CHUNK), base;
    back(range + CHUNK, CHUNK, ON_HOST);
    EQUAL(attribute_of(CU_POINTER_ATTRIBUTE_CONTEXT, plain), (intptr_t)context);
    EQUAL(attribute_of(CU_POINTER_ATTRIBUTE_RANGE_SIZE, plain + 999), 1000);
    EQUAL(attribute_of(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, range + CHUNK), range);
    EQUAL(attribute_of(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, range + CHUNK), CU_MEMORYTYPE_HOST);
    OK(cuMemGetAddressRange(&base, NULL, range + CHUNK));
    EQUAL(base, 0);
    CHECK(simgpu_set("host-type=device,host-range=ok"));
    EQUAL(attribute_of(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, range + CHUNK), CU_MEMORYTYPE_DEVICE);
    OK(cuMemGetAddressRange(&base, NULL, range + CHUNK));
    EQUAL(base, range + CHUNK);

    unsigned type = 9;
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    FAILS(cuPointerGetAttribute(&type, which, range), INVALID_VALUE);
    OK(cuPointerGetAttributes(1, &which, (void *[]){&type}, range));
    EQUAL(type, 0);
}

CASE(reset_spares_vmm_and_pools)
{
    CUdeviceptr plain = allocate(CHUNK), kept = mapped(CHUNK, ON_DEVICE(0)), pooled;
    CUevent event = new_event(0);
    pinned_words(1);
    OK(cuMemAllocAsync(&pooled, CHUNK, NULL));
    OK(cuMemsetD32(kept, 5, 1));
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuMemAlloc(&plain, 1), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    FAILS(cuMemFree(plain), INVALID_VALUE);
    FAILS(cuEventQuery(event), CONTEXT_IS_DESTROYED);
    EQUAL(word_at(kept), 5);
    EQUAL(free_vram(), GIB - 304 * MIB);
    EQUAL(statistics().host_bytes, 0);
    CHECK(simgpu_set("vmm-reset=free"));
    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(statistics().mappings, 0);
}

CASE(pools)
{
    CUdeviceptr first, second;
    CUmemoryPool pool;
    uint64_t before = free_vram(), figure = UINT64_MAX;
    OK(cuMemAllocAsync(&first, 500 * MIB, NULL));
    FAILS(cuMemAllocAsync(&second, 500 * MIB, NULL), OUT_OF_MEMORY);
    OK(cuMemsetD8Async(first, 1, 500 * MIB, NULL));
    OK(cuMemFreeAsync(first, NULL));
    OK(cuMemAllocAsync(&second, 500 * MIB, NULL));
    OK(cuMemFreeAsync(second, NULL));
    EQUAL(free_vram(), before - 500 * MIB);
    OK(cuStreamSynchronize(NULL));
    EQUAL(free_vram(), before);

    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &figure));
    OK(cuMemAllocFromPoolAsync(&first, 100 * MIB, pool, NULL));
    OK(cuMemFree(first));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &figure));
    EQUAL(figure, 100 * MIB);
    OK(cuMemPoolTrimTo(pool, 0));
    EQUAL(free_vram(), before);
}

/* Prints what each host location answers, and whether a kernel can use it. */
CASE(host_backing)
{
    CUmemLocation where =
        strcmp(argument, "host") == 0 ? ON_HOST : ON_NODE((int)strtol(argument, NULL, 10));
    CUmemGenericAllocationHandle handle;
    CUresult result = create(&handle, CHUNK, where);
    uint32_t *wrong = pinned_words(1);
    if (result == CUDA_SUCCESS) {
        CUdeviceptr address = mapped(CHUNK, where);
        CUmodule module;
        CUfunction fill, check;
        uint64_t count = 8, seed = 1;
        void *params[] = {&address, &count, &seed, (void *)&wrong};
        OK(cuModuleLoadData(&module, ""));
        OK(cuModuleGetFunction(&fill, module, "fill_u32"));
        OK(cuModuleGetFunction(&check, module, "check_u32"));
        OK(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL));
        OK(cuLaunchKernel(check, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL));
        result = cuCtxSynchronize();
    }
    const char *name;
    OK(cuGetErrorName(result, &name));
    puts(*wrong ? "WRONG" : name);
}

CASE(hidden_costs)
{
    CUdeviceptr word = allocate(4), range = reserve(CHUNK);
    CUmemGenericAllocationHandle handle;
    CUmodule module;
    OK(create(&handle, CHUNK, ON_HOST));
    OK(LAUNCH(NULL, "spin", 1));
    CUdeviceptr rest = allocate(free_vram());
    FAILS(cuModuleLoadData(&module, ""), OUT_OF_MEMORY);
    FAILS(LAUNCH(NULL, "big_local", word), OUT_OF_MEMORY);
    CHECK(simgpu_set("map-cost=4K"));
    FAILS(cuMemMap(range, CHUNK, 0, handle, 0), OUT_OF_MEMORY);
    OK(cuMemFree(rest));
    uint64_t before = free_vram();
    OK(LAUNCH(NULL, "big_local", word));
    EQUAL(word_at(word), 1);
    EQUAL(before - free_vram(), 192 * MIB);

    CHECK(simgpu_set("unusable=8M,fresh-bytes=junk,pin-limit=3M,launch-oom=sticky,kernel-cost=1G"));
    FAILS(cuMemAlloc(&rest, free_vram()), OUT_OF_MEMORY);
    EQUAL(word_at(allocate(100 * MIB) + 50 * MIB), 0xA5A5A5A5);
    FAILS(create(&handle, CHUNK, ON_HOST), OUT_OF_MEMORY);
    FAILS(LAUNCH(NULL, "new_kernel", 0), OUT_OF_MEMORY);
    FAILS(cuCtxSynchronize(), LAUNCH_FAILED);
}

CASE(injected_failures)
{
    CUdeviceptr address;
    CHECK(!simgpu_fail("cuMemAlloc:0") && !simgpu_fail("any=NONSENSE") && !simgpu_set("vmm=maybe"));
    CHECK(simgpu_fail("cuMemAlloc:2,cuMemset*:2+=UNKNOWN"));
    address = allocate(1);
    FAILS(cuMemAlloc(&address, 1), OUT_OF_MEMORY);
    allocate(1);
    OK(cuMemsetD8(address, 0, 1));
    FAILS(cuMemsetD8Async(address, 0, 1, NULL), UNKNOWN);
    CHECK(simgpu_fail("any:2=1"));
    OK(cuCtxSynchronize());
    FAILS(cuMemFree(address), INVALID_VALUE);
    EQUAL(strcmp(simgpu_last_failure(), "cuMemFree"), 0);
    EQUAL(simgpu_calls("cuMemAlloc"), 3);
    EQUAL(statistics().allocations, 2);
    EQUAL(statistics().injected_failures, 3);
}

/* On a 24 GiB card. Prints the peak resident MiB. */
CASE(untouched_bytes_are_free)
{
    const uint64_t half = 22 * GIB;
    CUdeviceptr range = reserve(2 * half), pinned = (uintptr_t)pinned_words(GIB);
    for (uint64_t at = 0; at < 2 * half; at += CHUNK)
        back(range + at, CHUNK, at < half ? ON_DEVICE(0) : ON_HOST);
    OK(cuMemsetD8(range, 0, half));
    OK(cuMemsetD32(range + GIB, 7, 1));
    OK(cuMemcpyDtoD(range + half, range, half));
    OK(LAUNCH(NULL, "add_u32", range, range + half, half / 4));
    OK(cuMemcpy(pinned, range, 4 * GIB));
    OK(cuMemcpy(range + half, pinned, 4 * GIB));
    EQUAL(word_at(range + half + GIB), 14);
    for (int i = 0; i < 100000; i++)
        allocate(1000);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss >> 10);
}

CASE(host_backing_runs_out_before_pinning)
{
    CUmemGenericAllocationHandle first, second;
    CHECK(simgpu_set("host-vmm-limit=3M"));
    OK(create(&first, CHUNK, ON_NODE(0)));
    FAILS(create(&second, CHUNK, ON_NODE(0)), OUT_OF_MEMORY);
    FAILS(create(&second, CHUNK, ON_HOST), OUT_OF_MEMORY);
    EQUAL(statistics().host_bytes, CHUNK);
    pinned_words(CHUNK);
    CHECK(simgpu_set("host-vmm-limited=numa"));
    OK(create(&second, CHUNK, ON_HOST));
    FAILS(create(&second, CHUNK, ON_NODE(0)), OUT_OF_MEMORY);
    OK(cuMemRelease(first));
    OK(create(&first, CHUNK, ON_NODE(0)));
}

CASE(the_rdma_flag_may_fail)
{
    CUmemAllocationProp flagged = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = ON_DEVICE(0),
                                   .allocFlags.gpuDirectRDMACapable = 1};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address = reserve(CHUNK);
    OK(cuMemCreate(&handle, CHUNK, &flagged, 0));
    OK(cuMemMap(address, CHUNK, 0, handle, 0));
    OK(grant(address, CHUNK, ON_DEVICE(0)));
    CHECK(simgpu_set("rdma-flag=fails"));
    FAILS(grant(address, CHUNK, ON_DEVICE(0)), UNKNOWN);
    mapped(CHUNK, ON_DEVICE(0));
}

CASE(a_host_copy_may_need_the_cpu)
{
    CUdeviceptr to = mapped(CHUNK, ON_HOST), from = mapped(CHUNK, ON_HOST);
    CHECK(simgpu_set("host-copy=needs-cpu"));
    OK(cuMemcpyHtoD(from, &(uint32_t){7}, 4));
    OK(cuMemcpyDtoD(allocate(4), from, 4));
    FAILS(cuMemcpyDtoD(to, from, 4), INVALID_VALUE);
    OK(grant(to, CHUNK, ON_HOST));
    FAILS(cuMemcpyDtoD(to, from, 4), INVALID_VALUE);
    OK(grant(from, CHUNK, ON_HOST));
    OK(cuMemcpyDtoD(to, from, 4));
    EQUAL(word_at(to), 7);
}

static CUgraph graph_that_sets(CUdeviceptr address, CUgraphNode *node)
{
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemsetNode(node, graph, NULL, 0,
                            &(CUDA_MEMSET_NODE_PARAMS){address, 0, 1, 4, 1, 1}, context));
    return graph;
}

CASE(a_graph_update_may_need_the_same_memory)
{
    static const char *const rules[] = {"graph-update=same-kind", "graph-update=same-place",
                                        "graph-update=any"};
    CUdeviceptr before = allocate(4);
    CUdeviceptr after[] = {allocate(4), mapped(CHUNK, ON_DEVICE(0)), mapped(CHUNK, ON_HOST)};
    for (int rule = 0; rule < 3; rule++)
        for (int memory = 0; memory < 3; memory++) {
            CUgraphExecUpdateResultInfo info;
            CUgraphNode node, other;
            CUgraphExec exec;
            CHECK(simgpu_set(rules[rule]));
            OK(cuGraphInstantiate(&exec, graph_that_sets(before, &node), 0));
            CUDA_MEMSET_NODE_PARAMS set = {after[memory], 0, 1, 4, 1, 1};
            EQUAL(cuGraphExecMemsetNodeSetParams(exec, node, &set, context),
                  memory <= rule ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
            EQUAL(cuGraphExecUpdate(exec, graph_that_sets(after[memory], &other), &info),
                  memory <= rule ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        }
}
