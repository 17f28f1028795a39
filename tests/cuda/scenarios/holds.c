/* What keeps memory from moving, and for how long. All of these run under --vram 64M. */
#include <malloc.h>

#include "scenarios.h"

/* A memset is queued while some other stream captures. No graph knows of its memory. */
SCENARIO(memset_beside_capture)
{
    CUgraph graph;

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    struct buffer *hot = &seesaw.side[1];
    CUstream capturing = gpu_stream(), stream = gpu_stream();
    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_RELAXED));
    CU(cuMemsetD8Async(hot->at, 0, hot->bytes, stream));
    CU(cuStreamEndCapture(capturing, &graph));
    CU(cuStreamSynchronize(stream));

    *hot = buffer_at(hot->at, hot->bytes);
    heat_up(hot, stream);
    expect_at_home(hot);
    seesaw_free(&seesaw);
}

static CUgraph graph_that_copies(const struct buffer *dst, const struct buffer *src, bool captured)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = src->at,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = dst->at,
                          .WidthInBytes = dst->bytes,
                          .Height = 1,
                          .Depth = 1};
    CUstream stream = gpu_stream();
    CUcontext context;
    CUgraphNode node;
    CUgraph graph;

    if (captured) {
        CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CU(cuMemcpyDtoDAsync(dst->at, src->at, dst->bytes, stream));
        CU(cuStreamEndCapture(stream, &graph));
    } else {
        CU(cuCtxGetCurrent(&context));
        CU(cuGraphCreate(&graph, 0));
        CU(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, context));
    }
    return graph;
}

/* graph_lets_go captured|built graph|executable|clone: a graph's copy holds its memory where it is
 * while anything that can replay it lives, and no longer. The last word is what lives longest. */
SCENARIO(graph_lets_go)
{
    bool captured = is(next_choice("captured built"), "captured");
    const char *last = next_choice("graph executable clone");
    CUgraphExec exec;
    CUgraph clone;

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    struct buffer *hot = &seesaw.side[1], *cold = &seesaw.side[0];
    CUgraph graph = graph_that_copies(hot, cold, captured);
    if (is(last, "clone")) {
        CU(cuGraphClone(&clone, graph));
        CU(cuGraphDestroy(graph));
        graph = clone;
    }
    CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CU(is(last, "executable") ? cuGraphDestroy(graph) : cuGraphExecDestroy(exec));
    heat_up(hot, NULL);
    if (simulated())
        EXPECT_EQ(bytes_on_host(hot->at, hot->bytes), hot->bytes);

    if (!is(last, "executable")) {
        CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
        CU(cuGraphDestroy(graph));
    }
    CU(cuGraphLaunch(exec, NULL));
    hot->first = cold->first;
    hot->step = cold->step;
    CU(cuGraphExecDestroy(exec));
    for (int i = 0; i < 3; i++)
        heat_up(hot, NULL);
    expect_at_home(hot);
    overspill_check();
    seesaw_free(&seesaw);
}

/* The end of a context destroys its executable graphs, and all that was kept about them. */
SCENARIO(graphs_end_with_their_context)
{
    enum { ROUNDS = 12, BUFFERS = 64, GRAPHS = 40 };
    size_t settled = 0;
    CUcontext context;
    CUdeviceptr at[BUFFERS];
    CUgraphExec exec;
    CUgraph graph;

    CU(cuInit(0));
    for (int round = 0; round < ROUNDS; round++) {
        CU(cuCtxCreate_v2(&context, 0, 0));
        gpu_load_kernels();
        CUstream stream = gpu_stream();
        for (int i = 0; i < BUFFERS; i++)
            CU(cuMemAlloc(&at[i], 2 * MIB));
        CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        for (int i = 0; i < BUFFERS; i++)
            CU(launch_read(at[i], 2 * MIB, stream));
        CU(cuStreamEndCapture(stream, &graph));
        for (int i = 0; i < GRAPHS; i++)
            CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
        CU(cuGraphDestroy(graph));
        CU(cuCtxDestroy(context));
        overspill_check();
        settled = round <= 1 ? mallinfo2().uordblks : settled;
    }
    /* A record of 16 bytes for each node would come to twice this. */
    if (mallinfo2().uordblks > settled + 200 * KIB)
        FAIL("the heap grew by %zu KiB", (mallinfo2().uordblks - settled) / KIB);
}

static const CUmemAllocationHandleType as_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

static CUdeviceptr map_handle(CUmemGenericAllocationHandle handle, size_t bytes)
{
    CUdeviceptr at;

    CU(cuMemAddressReserve(&at, bytes, 0, 0, 0));
    CU(cuMemMap(at, bytes, 0, handle, 0));
    CU(vmm_grant(at, bytes, gpu_current()));
    return at;
}

/* Checks what the owner wrote, and writes something else for it. */
static void import_large(int socket)
{
    CUmemGenericAllocationHandle handle;
    struct buffer shared;
    int descriptor = message_receive(socket, &shared, sizeof shared);

    CU(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor, as_descriptor));
    shared.at = map_handle(handle, shared.bytes);
    buffer_check(&shared);
    buffer_new(4); /* So that the next pattern is not the one that the owner wrote. */
    shared = buffer_at(shared.at, shared.bytes);
    message_send(socket, &shared, sizeof shared, -1);
}

/* The last 32 MiB start out in RAM, and come home only if the handle is not one piece. */
static void expect_chunks(const struct buffer *whole, size_t vram)
{
    struct buffer tail = {.at = whole->at + whole->bytes - 32 * MIB, .bytes = 32 * MIB};

    EXPECT(bytes_on_host(whole->at, whole->bytes) <= whole->bytes - vram / 2);
    for (int i = 0; i < 20 && bytes_on_host(tail.at, tail.bytes); i++)
        heat_up(&tail, NULL);
    expect_at_home(&tail);
    buffer_check(whole);
}

/* large_handle SIZE VRAM never|unmapped|mapped|remapped: one exportable handle, as JAX makes, that
 * is larger than the VRAM there is. The last word says in which state it is exported. */
SCENARIO(large_handle)
{
    size_t bytes = next_number() * MIB, vram = next_number() * MIB;
    const char *when = next_choice("never unmapped mapped remapped");
    CUmemGenericAllocationHandle handle;
    pid_t child = -1;
    int socket = is(when, "never") ? -1 : child_split(&child), descriptor = -1;

    gpu_start(0);
    if (!child) {
        import_large(socket);
        return;
    }
    CUmemAllocationProp properties = vmm_device_properties(gpu_current());
    properties.requestedHandleTypes = as_descriptor;
    CU(cuMemCreate(&handle, bytes, &properties, 0));
    if (is(when, "unmapped"))
        CU(cuMemExportToShareableHandle(&descriptor, handle, as_descriptor, 0));
    struct buffer whole = buffer_at(map_handle(handle, bytes), bytes);
    if (descriptor < 0)
        expect_chunks(&whole, vram);
    if (is(when, "remapped"))
        vmm_free(whole.at, bytes);
    if (child > 0 && descriptor < 0)
        CU(cuMemExportToShareableHandle(&descriptor, handle, as_descriptor, 0));
    if (is(when, "remapped"))
        whole.at = map_handle(handle, bytes);

    if (child > 0) {
        message_send(socket, &whole, sizeof whole, descriptor);
        heat_up(&whole, NULL);
        struct buffer written;
        message_receive(socket, &written, sizeof written);
        EXPECT(written.first != whole.first);
        whole = (struct buffer){whole.at, bytes, written.first, written.step};
        EXPECT_EQ(child_wait(child), 0);
    }
    buffer_check(&whole);
    overspill_check();
    vmm_free(whole.at, bytes);
    CU(cuMemRelease(handle));
}
