/* An instantiated graph's copy or memset is pointed at other memory. Runs under --vram 64M. */
#include "scenarios.h"

enum { HALF = SEESAW_BYTES / 2, FILLER = 0x5a5a5a5a };

struct graph {
    CUgraph handle;
    CUgraphNode node;
};

/* Each touches the whole buffer, and leaves its last word equal to its middle one. */
static CUgraphNodeParams work_on(const struct buffer *buffer, bool copies, CUcontext context)
{
    CUgraphNodeParams work = {.type =
                                  copies ? CU_GRAPH_NODE_TYPE_MEMCPY : CU_GRAPH_NODE_TYPE_MEMSET};

    if (copies) {
        work.memcpy.copyCtx = context;
        work.memcpy.copyParams = (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                                 .srcDevice = buffer->at,
                                                 .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                                 .dstDevice = buffer->at + HALF,
                                                 .WidthInBytes = HALF,
                                                 .Height = 1,
                                                 .Depth = 1};
    } else {
        work.memset =
            (CUDA_MEMSET_NODE_PARAMS_v2){buffer->at, 0, FILLER, 4, SEESAW_BYTES / 4, 1, context};
    }
    return work;
}

static bool was_worked_on(const struct buffer *buffer)
{
    uint32_t middle, last;

    CU(cuMemcpyDtoH(&middle, buffer->at + HALF - 4, 4));
    CU(cuMemcpyDtoH(&last, buffer->at + SEESAW_BYTES - 4, 4));
    return middle == last;
}

static struct graph graph_of(CUgraphNodeParams work)
{
    struct graph graph;

    CU(cuGraphCreate(&graph.handle, 0));
    CU(cuGraphAddNode(&graph.node, graph.handle, NULL, NULL, 0, &work));
    return graph;
}

static CUgraphNodeParams as_child(CUgraphNodeParams work)
{
    return (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = graph_of(work).handle};
}

static CUresult update_by(const char *way, CUgraphExec exec, CUgraphNode node,
                          CUgraphNodeParams work)
{
    if (is(way, "whole"))
        return cuGraphExecUpdate(exec, graph_of(work).handle, &(CUgraphExecUpdateResultInfo){0});
    if (is(way, "generic"))
        return cuGraphExecNodeSetParams(exec, node, &work);
    EXPECT(is(way, "typed"));
    if (work.type == CU_GRAPH_NODE_TYPE_GRAPH)
        return cuGraphExecChildGraphNodeSetParams(exec, node, work.graph.graph);
    if (work.type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return cuGraphExecMemcpyNodeSetParams(exec, node, &work.memcpy.copyParams,
                                              work.memcpy.copyCtx);
    return cuGraphExecMemsetNodeSetParams(exec, node, (CUDA_MEMSET_NODE_PARAMS *)&work.memset,
                                          work.memset.ctx);
}

/* graph_update none|whole|generic|typed copy|memset [nested] [from-vram]: the graph is made for one
 * buffer, spilled unless it is from-vram, and updated to a spilled one, which kernels then make
 * hot. */
SCENARIO(graph_update)
{
    const char *way = next_word();
    bool copies = is(next_choice("copy memset"), "copy"), nested = next_is("nested"),
         updates = !is(way, "none");
    CUcontext context = gpu_start(0);
    struct buffer original = next_is("from-vram") ? buffer_new(SEESAW_BYTES) : (struct buffer){0};
    struct seesaw seesaw = seesaw_new("plain");
    struct buffer *hot = &seesaw.side[1];
    if (!original.at)
        original = buffer_new(SEESAW_BYTES);
    CUgraphNodeParams before = work_on(&original, copies, context);
    CUgraphNodeParams after = work_on(hot, copies, context);
    struct graph graph = graph_of(nested ? as_child(before) : before);
    CUgraphExec exec;

    CU(cuGraphInstantiateWithFlags(&exec, graph.handle, 0));
    if (updates)
        CU(update_by(way, exec, graph.node, nested ? as_child(after) : after));
    heat_up(hot, NULL);
    CU(cuGraphLaunch(exec, NULL));
    EXPECT_EQ(was_worked_on(hot), updates);
    EXPECT_EQ(was_worked_on(&original), !updates);

    *hot = buffer_at(hot->at, hot->bytes);
    CU(cuGraphExecDestroy(exec));
    CU(cuMemFree(original.at));
    seesaw_free(&seesaw);
}
