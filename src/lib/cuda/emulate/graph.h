/* graph.h: what graphs will touch at each launch. */
#ifndef OVERSPILL_GRAPH_H
#define OVERSPILL_GRAPH_H

#include "lib/cuda/driver/transfer.h"

/* After `exec` was made or updated from `graph`: reports its work as heat, and pins what its copies
 * and memsets touch. */
void graph_survey(CUgraphExec exec, CUgraph graph);

/* Before one node of an instantiated graph is updated to these: pins, and leaves heat as it is. */
void graph_pin(CUgraph graph);
void graph_pin_node(const CUgraphNodeParams *params);

struct transfer graph_fill_of(const CUDA_MEMSET_NODE_PARAMS *fill);

/* The program has tried to add a copy or memset node, and the driver answered `rc`. If it refused
 * one that spans VRAM and host RAM, a child graph of the pieces takes its place. Hold the gate. */
struct node_place {
    CUgraphNode *out;
    CUgraph graph;
    const CUgraphNode *after;
    size_t count;
};
CUresult graph_node_added(CUresult rc, struct transfer transfer, struct node_place place);

#endif
