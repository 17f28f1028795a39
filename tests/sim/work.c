/* Streams, kernels, captures, graphs and the clock. */
#include "case.h"

#include <pthread.h>
#include <semaphore.h>

CASE(work_is_deferred)
{
    uint32_t *words = pinned_words(3);
    CUstream loner = new_stream(CU_STREAM_NON_BLOCKING), blocking = new_stream(0);
    CUevent event = new_event(0);
    OK(LAUNCH(loner, "fill_u32", (uintptr_t)&words[0], 1, 1));
    OK(cuEventRecord(event, loner));
    OK(LAUNCH(loner, "fill_u32", (uintptr_t)&words[1], 1, 1));
    OK(LAUNCH(blocking, "fill_u32", (uintptr_t)&words[2], 1, 1));
    EQUAL(words[2], 0);
    OK(cuStreamSynchronize(NULL));
    CHECK(words[2] && !words[0]);
    FAILS(cuEventQuery(event), NOT_READY);
    OK(cuEventQuery(event));
    CHECK(words[0] && !words[1]);
    OK(cuStreamDestroy(loner));
    OK(cuCtxRecordEvent(context, event));
    OK(cuEventSynchronize(event));
    CHECK(words[1]);
    EQUAL(statistics().queued, 0);
}

CASE(per_thread_twins)
{
    CUresult (*set)(CUdeviceptr, unsigned, size_t, CUstream);
    OK(cuGetProcAddress("cuMemsetD32Async", (void **)&set, 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    CUdeviceptr word = allocate(4);
    CUgraph graph;
    size_t count;
    OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(set(word, 1, 1, NULL));
    OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    OK(cuGraphGetNodes(graph, NULL, &count));
    EQUAL(count, 1);
}

static sem_t started, released;

static void block_until_released(void *unused)
{
    (void)unused;
    sem_post(&started);
    sem_wait(&released);
}

CASE(waiting_work_blocks_only_its_stream)
{
    _Atomic uint32_t *flag = (_Atomic uint32_t *)pinned_words(1);
    CUstream a = new_stream(1), b = new_stream(1), c = new_stream(1);
    CUdeviceptr word = allocate(4);
    sem_init(&started, 0, 0);
    sem_init(&released, 0, 0);
    OK(LAUNCH(a, "wait_u32", (uintptr_t)flag, 1));
    OK(cuLaunchHostFunc(b, block_until_released, NULL));
    sem_wait(&started);
    for (int i = 0; i < 3; i++) {
        FAILS(cuStreamQuery(a), NOT_READY);
        FAILS(cuStreamQuery(b), NOT_READY);
    }
    OK(cuStreamWaitValue32(c, word, 5, CU_STREAM_WAIT_VALUE_GEQ));
    OK(cuMemsetD32(word, 6, 1));
    OK(cuStreamSynchronize(c));
    *flag = 1;
    sem_post(&released);
    OK(cuCtxSynchronize());
}

static void count_call(void *count)
{
    ++*(int *)count;
}

static void *add_many_times(void *ones)
{
    OK(cuCtxSetCurrent(context));
    CUdeviceptr sum = allocate(4096);
    int calls = 0;
    for (int i = 0; i < 200; i++) {
        CUstream stream = new_stream(i % 2);
        OK(LAUNCH(stream, "add_u32", sum, (uintptr_t)ones, 1024));
        OK(cuLaunchHostFunc(stream, count_call, &calls));
        OK(cuStreamDestroy(stream));
        OK(cuMemFree(allocate(MIB)));
    }
    EQUAL(word_at(sum + 4092), 200);
    EQUAL(calls, 200);
    return NULL;
}

CASE(threads)
{
    CUdeviceptr ones = allocate(4096);
    OK(cuMemsetD32(ones, 1, 1024));
    OK(cuCtxSynchronize());
    kernel("add_u32");
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, add_many_times, (void *)ones);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void *try_to_allocate(void *unused)
{
    (void)unused;
    CUdeviceptr address;
    OK(cuCtxSetCurrent(context));
    return (void *)(intptr_t)cuMemAlloc(&address, 1);
}

static CUresult allocate_elsewhere(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, try_to_allocate, NULL);
    pthread_join(thread, &result);
    return (CUresult)(intptr_t)result;
}

/* A call that is refused during a capture also spoils it. */
#define DURING(mode, call, error)                                    \
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_##mode)); \
    EQUAL(call, error);                                              \
    EQUAL(cuStreamEndCapture(stream, &graph),                        \
          (error) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS)

CASE(capture_modes)
{
    const CUresult unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUstream stream = new_stream(0), other = new_stream(0);
    CUevent event = new_event(0);
    CUdeviceptr address = allocate(4);
    CUmemGenericAllocationHandle handle;
    CUgraph graph;
    DURING(GLOBAL, cuMemAlloc(&address, 4), unsupported);
    DURING(GLOBAL, allocate_elsewhere(), unsupported);
    DURING(THREAD_LOCAL, cuMemAlloc(&address, 4), unsupported);
    DURING(THREAD_LOCAL, allocate_elsewhere(), 0);
    DURING(RELAXED, cuMemAlloc(&address, 4), 0);
    DURING(RELAXED, cuCtxSynchronize(), unsupported);
    DURING(RELAXED, cuCtxRecordEvent(context, event), unsupported);
    DURING(RELAXED, cuStreamQuery(stream), unsupported);
    DURING(RELAXED, cuMemsetD8(address, 0, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    DURING(RELAXED, cuEventRecord(event, stream) + cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT);
    DURING(GLOBAL, create(&handle, CHUNK, ON_HOST), unsupported);
    CHECK(simgpu_set("vmm-capture=safe"));
    DURING(GLOBAL, create(&handle, CHUNK, ON_HOST), 0);
    CUdeviceptr spilled = mapped(CHUNK, ON_HOST);
    DURING(GLOBAL, cuMemcpyDtoDAsync(spilled, spilled + 4, 4, stream), 0);
    CHECK(simgpu_set("host-copy=no-capture"));
    DURING(GLOBAL, cuMemcpyDtoDAsync(spilled, spilled + 4, 4, stream), unsupported);
    OK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
    DURING(GLOBAL, cuMemAlloc(&address, 4), 0);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(other, event, 0));
    OK(cuMemsetD8Async(address, 0, 1, other));
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_UNJOINED);
}

CASE(graphs_replay)
{
    CUstream stream = new_stream(0), side = new_stream(0);
    CUevent event = new_event(0);
    CUdeviceptr sum = mapped(CHUNK, ON_DEVICE(0)), scratch;
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&scratch, 100 * MIB, stream));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(side, event, 0));
    OK(cuMemsetD32Async(scratch, 3, 1, side));
    OK(cuEventRecord(event, side));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(LAUNCH(stream, "add_u32", sum, scratch, 1));
    OK(simgpu_enqueue_cost(stream, NULL, 0, 1, 1));
    OK(cuMemFreeAsync(scratch, stream));
    OK(cuStreamEndCapture(stream, &graph));

    CUgraphNode nodes[8];
    size_t count = 8;
    CUgraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS params;
    OK(cuGraphGetNodes(graph, nodes, &count));
    EQUAL(count, 4);
    OK(cuGraphNodeGetType(nodes[0], &type));
    EQUAL(type, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    OK(cuGraphKernelNodeGetParams(nodes[2], &params));
    EQUAL(*(CUdeviceptr *)params.kernelParams[1], scratch);

    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    uint64_t before = free_vram();
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, side));
    EQUAL(word_at(sum), 6);
    EQUAL(before - free_vram(), 100 * MIB);
    OK(cuMemUnmap(sum, CHUNK));
    back(sum, CHUNK, ON_HOST);
    OK(cuGraphLaunch(exec, stream));
    EQUAL(word_at(sum), 3);
    OK(cuGraphExecDestroy(exec));
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(statistics().graphs + statistics().allocations, 0);
}

CASE(child_graphs_keep_their_order)
{
    CUdeviceptr word = allocate(4);
    CUgraph child, parent;
    CUgraphNode first, second, whole;
    CUgraphExec exec;
    OK(cuGraphCreate(&child, 0));
    OK(cuGraphCreate(&parent, 0));
    OK(cuGraphAddMemsetNode(&second, child, NULL, 0,
                            &(CUDA_MEMSET_NODE_PARAMS){word, 0, 2, 4, 1, 1}, context));
    OK(cuGraphAddMemsetNode(&first, child, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){word, 0, 1, 4, 1, 1},
                            context));
    OK(cuGraphAddDependencies(child, &first, &second, NULL, 1));
    OK(cuGraphAddChildGraphNode(&whole, parent, NULL, 0, child));
    OK(cuGraphDestroy(child));
    OK(cuGraphInstantiate(&exec, parent, 0));
    OK(cuGraphLaunch(exec, NULL));
    EQUAL(word_at(word), 2);
}

static void expect_param(CUfunction function, size_t index, size_t offset, size_t size)
{
    size_t got_offset, got_size;
    OK(cuFuncGetParamInfo(function, index, &got_offset, &got_size));
    EQUAL(got_offset, offset);
    EQUAL(got_size, size);
}

static int offer_layout(const char *name, const struct simgpu_param **params, void *user)
{
    *params = user;
    return strcmp(name, "offered") == 0 ? 1 : -1;
}

CASE(parameter_layouts)
{
    CUmodule module;
    CUfunction function;
    size_t offset;
    OK(cuModuleLoadData(&module,
                        "// .entry comment(\n.visible .entry k(.param .u8 a,\n"
                        ".param .align 16 .b8 b[40], .param .u64 .ptr .global .align 1 c)\n"
                        "{ .local .align 4 .b8 depot[64]; ld.local.u32 %r1, [depot]; }\n"
                        ".entry bare { ret; }"));
    FAILS(cuModuleGetFunction(&function, module, "comment"), NOT_FOUND);
    OK(cuModuleGetFunction(&function, module, "bare"));
    FAILS(cuFuncGetParamInfo(function, 0, &offset, NULL), INVALID_VALUE);
    OK(cuModuleGetFunction(&function, module, "k"));
    expect_param(function, 1, 16, 40);
    expect_param(function, 2, 56, 8);
    int local;
    OK(cuFuncGetAttribute(&local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    EQUAL(local, 64);

    static struct simgpu_param layout = {0, 24};
    simgpu_set_layout_source(offer_layout, &layout);
    OK(cuKernelGetFunction(&function, (CUkernel)kernel("offered")));
    expect_param(function, 0, 0, 24);
    FAILS(cuFuncGetParamInfo(kernel("offered"), 0, &offset, NULL), INVALID_HANDLE);
    FAILS(cuKernelGetParamInfo((CUkernel)kernel("unknown"), 0, &offset, NULL), NOT_SUPPORTED);
}

CASE(packed_arguments)
{
    CUdeviceptr words = allocate(8);
    OK(cuMemsetD32(words, 4, 2));
    uint64_t packed[] = {1, words, 0, words + 4};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     NULL};
    CUlaunchConfig shape = {1, 1, 1, 1, 1, .blockDimZ = 1};
    OK(cuLaunchKernelEx(&shape, kernel("add_struct"), NULL, extra));
    OK(cuLaunchKernelEx(&shape, kernel("add_struct"), (void *[]){packed}, NULL));
    FAILS(cuLaunchKernelEx(&shape, kernel("add_struct"), (void *[]){packed}, extra), INVALID_VALUE);
    packed[0] = 0;
    EQUAL(word_at(words), 12);
}
