/* The hooks for kernels and graphs: they report what the work touches. */
#include "lib/cuda/emulate/copy.h"
#include "lib/cuda/emulate/graph.h"
#include "lib/cuda/hooks/entry.h"
#include "lib/cuda/move/heat.h"

/* A job that fits pays one load here. */
#define LAUNCHED(call, ...)                               \
    __extension__({                                       \
        CUresult launched = call;                         \
        if (launched == CUDA_SUCCESS && heap_has_spilled) \
            heat_launch(&(struct launch){__VA_ARGS__});   \
        launched;                                         \
    })

#define SHAPE(it)                                     \
    {(it)->gridDimX, (it)->gridDimY, (it)->gridDimZ}, \
        {(it)->blockDimX, (it)->blockDimY, (it)->blockDimZ}, (it)->sharedMemBytes

#define LAUNCH(real, ...) \
    LAUNCHED(real(__VA_ARGS__), function, {gx, gy, gz}, {bx, by, bz}, shared, params, extra)
#define LAUNCH_TOGETHER(real, ...) \
    LAUNCHED(real(__VA_ARGS__), function, {gx, gy, gz}, {bx, by, bz}, shared, params, NULL)

static CUresult launch_configured(REAL(cuLaunchKernelEx), const CUlaunchConfig *config,
                                  CUfunction function, void **params, void **extra)
{
    return LAUNCHED(real(config, function, params, extra), function, SHAPE(config), params, extra);
}

static CUresult launch_on_several(REAL(cuLaunchCooperativeKernelMultiDevice),
                                  CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags)
{
    CUresult rc = real(launches, count, flags);

    for (unsigned i = 0; rc == CUDA_SUCCESS && i < count; i++)
        (void)LAUNCHED(rc, launches[i].function, SHAPE(&launches[i]), launches[i].kernelParams,
                       NULL);
    return rc;
}

static CUresult add_copy(REAL(cuGraphAddMemcpyNode), CUgraphNode *out, CUgraph graph,
                         const CUgraphNode *after, size_t count, const CUDA_MEMCPY3D *copy,
                         CUcontext context)
{
    return graph_node_added(real(out, graph, after, count, copy, context), transfer_of(copy),
                            (struct node_place){out, graph, after, count});
}

static CUresult add_fill(REAL(cuGraphAddMemsetNode), CUgraphNode *out, CUgraph graph,
                         const CUgraphNode *after, size_t count,
                         const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    return graph_node_added(real(out, graph, after, count, fill, context), graph_fill_of(fill),
                            (struct node_place){out, graph, after, count});
}

static CUresult update_copy(REAL(cuGraphExecMemcpyNodeSetParams), CUgraphExec exec,
                            CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    struct transfer transfer = transfer_of(copy);

    split_pin(&transfer);
    return real(exec, node, copy, context);
}

static CUresult update_fill(REAL(cuGraphExecMemsetNodeSetParams), CUgraphExec exec,
                            CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
                            CUcontext context)
{
    struct transfer transfer = graph_fill_of(fill);

    split_pin(&transfer);
    return real(exec, node, fill, context);
}

static CUresult update_child(REAL(cuGraphExecChildGraphNodeSetParams), CUgraphExec exec,
                             CUgraphNode node, CUgraph child)
{
    graph_pin(child);
    return real(exec, node, child);
}

static CUresult update_node(REAL(cuGraphExecNodeSetParams), CUgraphExec exec, CUgraphNode node,
                            CUgraphNodeParams *params)
{
    if (params)
        graph_pin_node(params);
    return real(exec, node, params);
}

static CUresult surveyed(CUresult rc, const CUgraphExec *exec, CUgraph graph)
{
    if (rc == CUDA_SUCCESS)
        graph_survey(*exec, graph);
    return rc;
}

#define INSTANTIATE(real, ...) surveyed(real(__VA_ARGS__), out, graph)
#define UPDATE(real, ...) surveyed(real(__VA_ARGS__), &exec, graph)

static CUresult destroy_graph(REAL(cuGraphExecDestroy), CUgraphExec exec)
{
    heat_graph_forget(exec);
    return real(exec);
}

static CUresult launch_graph(REAL(cuGraphLaunch), CUgraphExec exec, CUstream stream)
{
    CUresult rc = real(exec, stream);

    if (rc == CUDA_SUCCESS && heap_has_spilled)
        heat_graph_launch(exec);
    return rc;
}

/* Also before: another thread could be given the same handle as soon as the driver is done. */
static CUresult unloaded(CUresult rc)
{
    heat_code_unloaded();
    return rc;
}

#define UNLOAD(real, ...) (heat_code_unloaded(), unloaded(real(__VA_ARGS__)))

LAUNCH_HOOKS(DEFINE_HOOK)
