/* Calls from CUDA 13.1 to 13.5, which the headers may lack. All of these run under --vram 64M. */
#include "scenarios.h"

static bool by_dlsym;

static void *find(const char *name, int version)
{
    void *function = NULL;

    if (gpu_driver_version() < version)
        skip("needs a newer driver");
    if (by_dlsym)
        function = simgpu_find(name);
    else
        CU(cuGetProcAddress(name, &function, gpu_driver_version(), 0, NULL));
    EXPECT(function);
    return function;
}

static void ask_for_id(void)
{
    CUresult (*get_id)(CUgraph, unsigned *) = find("cuGraphGetId", 13010);
    CUgraph graph;
    unsigned id = 0;

    CU(cuGraphCreate(&graph, 0));
    CU(get_id(graph, &id));
    EXPECT(id);
}

/* Each copy's source lies across the border between VRAM and RAM. */
static void copy_with_attributes(const struct buffer *src, CUstream stream)
{
    CUresult (*line)(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream) =
        find("cuMemcpyWithAttributesAsync", 13020);
    CUresult (*volume)(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream) =
        find("cuMemcpy3DWithAttributesAsync", 13020);
    CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    struct buffer first = buffer_new(src->bytes), second = buffer_new(src->bytes);
    CUDA_MEMCPY3D_BATCH_OP op = {.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = src->at},
                                 .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = second.at},
                                 .extent = {MIB, 4, src->bytes / (4 * MIB)},
                                 .srcAccessOrder = in_order.srcAccessOrder};

    CU(line(first.at, src->at, src->bytes, &in_order, stream));
    CU(volume(&op, 0, stream));
    CU(cuStreamSynchronize(stream));
    buffer_free(&(struct buffer){first.at, src->bytes, src->first, src->step});
    buffer_free(&(struct buffer){second.at, src->bytes, src->first, src->step});
}

/* Work on another stream gives every reason to move memory meanwhile, which would spoil it. */
static void recapture(const struct buffer *hot, CUstream stream)
{
    CUresult (*begin)(CUstream, CUstreamCaptureMode, CUgraph, void *, void *) =
        find("cuStreamBeginRecaptureToGraph", 13030);
    CUstream other = gpu_stream();
    CUgraph graph;

    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CU(launch_read(hot->at, 4, stream));
    CU(cuStreamEndCapture(stream, &graph));
    CU(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED, graph, NULL, NULL));
    CU(launch_read(hot->at, 4, stream));
    heat_up(hot, other);
    CU(cuGraphExecDestroy(gpu_end_capture(stream)));
}

/* later_call query|copy|recapture dlsym|proc: it works, and hot memory still comes home after it.
 */
SCENARIO(later_call)
{
    const char *what = next_choice("query copy recapture");
    by_dlsym = is(next_choice("dlsym proc"), "dlsym");

    gpu_start(0);
    CUstream stream = gpu_stream();
    struct buffer both = buffer_new(96 * MIB), hot = buffer_new(32 * MIB);
    if (is(what, "query"))
        ask_for_id();
    else if (is(what, "copy"))
        copy_with_attributes(&both, stream);
    else
        recapture(&hot, stream);
    for (int i = 0; i < 3; i++)
        heat_up(&hot, stream);
    expect_at_home(&hot);
    buffer_free(&hot);
    buffer_free(&both);
}
