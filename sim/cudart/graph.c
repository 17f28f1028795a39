/* Stream capture and graphs. */
#include "runtime.h"

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    IN_CONTEXT(CU(cuStreamBeginCapture, stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    IN_CONTEXT(CU(cuStreamEndCapture, stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    IN_CONTEXT(CU(cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     const cudaGraphEdgeData **edges, size_t *count)
{
    if (edges)
        *edges = NULL;
    IN_CONTEXT(CU(cuStreamGetCaptureInfo, stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id,
                  graph, dependencies, count));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    WITHOUT_CONTEXT(CU(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode));
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    IN_CONTEXT(CU(cuGraphGetNodes, graph, nodes, count));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *out, cudaGraph_t graph,
                                          unsigned long long flags)
{
    IN_CONTEXT(CU(cuGraphInstantiateWithFlags, out, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream)
{
    IN_CONTEXT(CU(cuGraphLaunch, graph, stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    IN_CONTEXT(CU(cuGraphDestroy, graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph)
{
    IN_CONTEXT(CU(cuGraphExecDestroy, graph));
}
