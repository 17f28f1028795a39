#include "lib/cuda/emulate/graph.h"

#include <stdlib.h>

#include "lib/cuda/emulate/copy.h"
#include "lib/cuda/move/heat.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/contexts.h"

/* With no `exec`, a survey only pins. */
static void survey_nodes(CUgraphExec exec, CUgraph graph);

struct transfer graph_fill_of(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    if (!fill)
        return (struct transfer){0};
    return transfer_fill(fill->dst, fill->pitch, fill->value, fill->elementSize, fill->width,
                         fill->height);
}

static void survey_transfer(CUgraphExec exec, struct transfer transfer)
{
    size_t bytes = transfer.width * transfer.height * transfer.depth;

    split_pin(&transfer);
    if (!exec)
        return;
    heat_graph_range(exec, transfer.dst.addr, bytes);
    if (!transfer.element)
        heat_graph_range(exec, transfer.src.addr, bytes);
}

static void survey_node(CUgraphExec exec, CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUDA_MEMCPY3D copy;
    CUgraph child;
    unsigned type;

    if (cu.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS)
        return;
    if (exec && type == CU_GRAPH_NODE_TYPE_KERNEL &&
        cu.cuGraphKernelNodeGetParams_v2(node, &kernel) == CUDA_SUCCESS)
        heat_graph_kernel(exec,
                          &(struct launch){kernel.func ? kernel.func : (CUfunction)kernel.kern,
                                           {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                                           {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                                           kernel.sharedMemBytes,
                                           kernel.kernelParams,
                                           kernel.extra});
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY &&
        cu.cuGraphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS)
        survey_transfer(exec, transfer_of(&copy));
    if (type == CU_GRAPH_NODE_TYPE_MEMSET &&
        cu.cuGraphMemsetNodeGetParams(node, &fill) == CUDA_SUCCESS)
        survey_transfer(exec, graph_fill_of(&fill));
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        cu.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS)
        survey_nodes(exec, child);
}

static void survey_nodes(CUgraphExec exec, CUgraph graph)
{
    size_t count = 0;

    if (cu.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS || !count)
        return;

    CUgraphNode *nodes = allocate(count * sizeof *nodes);
    if (cu.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS)
        for (size_t i = 0; i < count; i++)
            survey_node(exec, nodes[i]);
    free(nodes);
}

static bool memory_may_move(void)
{
    return heap_settings.policy == POLICY_AUTO && cu.cuCtxRecordEvent;
}

void graph_survey(CUgraphExec exec, CUgraph graph)
{
    if (!memory_may_move())
        return;
    heat_graph_forget(exec);
    survey_nodes(exec, graph);
}

void graph_pin(CUgraph graph)
{
    if (memory_may_move())
        survey_nodes(NULL, graph);
}

void graph_pin_node(const CUgraphNodeParams *params)
{
    if (params->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        survey_transfer(NULL, transfer_of(&params->memcpy.copyParams));
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        survey_transfer(NULL, graph_fill_of(&params->memset));
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        graph_pin(params->graph.graph);
}

static CUresult capture_pieces(struct transfer transfer, CUgraph *out)
{
    CUstream stream;
    CUresult rc = cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (rc != CUDA_SUCCESS)
        return rc;

    card_set locked = contexts_lock_changes(contexts_current_device());
    rc = cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (rc == CUDA_SUCCESS) {
        rc = split_submit(transfer, stream, false);
        CUresult ended = DRIVER_INSIST(cu.cuStreamEndCapture(stream, out));
        rc = rc == CUDA_SUCCESS ? ended : rc;
    }
    contexts_unlock(locked);
    (void)DRIVER_INSIST(cu.cuStreamDestroy_v2(stream));
    return rc;
}

CUresult graph_node_added(CUresult rc, struct transfer transfer, struct node_place place)
{
    CUgraph pieces = NULL;

    split_pin(&transfer);
    if (rc != CUDA_ERROR_INVALID_VALUE || !split_inspect(&transfer, NULL))
        return rc;
    if (capture_pieces(transfer, &pieces) == CUDA_SUCCESS)
        rc = cu.cuGraphAddChildGraphNode(place.out, place.graph, place.after, place.count, pieces);
    if (pieces)
        (void)DRIVER_INSIST(cu.cuGraphDestroy(pieces));
    return rc;
}
