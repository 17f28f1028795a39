/* Turns what the hooks report into traffic, and remembers the work of each graph. */
#include "lib/cuda/move/heat.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash_map.h"
#include "lib/cuda/move/launch_args.h"
#include "lib/cuda/move/traffic.h"

/* One launch or copy of a graph. */
struct node {
    struct node *next;
    struct policy_reach reach;
    size_t count;
    CUdeviceptr pointers[];
};

static struct map graphs;          /* to the first node of each */
static struct arguments arguments; /* too large for a small thread's stack */
static _Thread_local bool thread_muted;

void heat_launch(const struct launch *launch)
{
    if (thread_muted)
        return;
    heap_lock();
    if (traffic_matters()) {
        arguments_scan(launch, &arguments);
        traffic_charge(arguments.pointers, arguments.count, arguments.reach);
    }
    heap_unlock();
}

static struct policy_reach exactly(size_t bytes, unsigned crossings)
{
    return (struct policy_reach){
        .least = bytes, .most = bytes, .total = bytes, .crossings = crossings};
}

void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings)
{
    if (thread_muted)
        return;
    heap_lock();
    if (traffic_matters())
        traffic_charge(&addr, 1, exactly(bytes, crossings));
    heap_unlock();
}

void heat_mute(bool muted)
{
    thread_muted = muted;
}

bool heat_is_muted(void)
{
    return thread_muted;
}

static void remember(CUgraphExec exec, const CUdeviceptr *pointers, size_t count,
                     struct policy_reach reach)
{
    struct node *node = allocate(sizeof *node + count * sizeof *pointers);

    *node = (struct node){map_get(&graphs, (uintptr_t)exec), reach, count};
    memcpy(node->pointers, pointers, count * sizeof *pointers);
    map_put(&graphs, (uintptr_t)exec, node);
}

void heat_graph_kernel(CUgraphExec exec, const struct launch *launch)
{
    heap_lock();
    arguments_scan(launch, &arguments);
    if (arguments.count)
        remember(exec, arguments.pointers, arguments.count, arguments.reach);
    heap_unlock();
}

void heat_graph_range(CUgraphExec exec, CUdeviceptr addr, size_t bytes)
{
    heap_lock();
    if (mapping_at(addr))
        remember(exec, &addr, 1, exactly(bytes, 1));
    heap_unlock();
}

void heat_graph_launch(CUgraphExec exec)
{
    heap_lock();
    if (traffic_matters())
        for (const struct node *node = map_get(&graphs, (uintptr_t)exec); node; node = node->next)
            traffic_charge(node->pointers, node->count, node->reach);
    heap_unlock();
}

void heat_graph_forget(CUgraphExec exec)
{
    heap_lock();
    for (struct node *next, *node = map_remove(&graphs, (uintptr_t)exec); node; node = next) {
        next = node->next;
        free(node);
    }
    heap_unlock();
}

void heat_code_unloaded(void)
{
    heap_lock();
    arguments_forget();
    heap_unlock();
}

void heat_block_created(struct block *block)
{
    traffic_block_created(block);
}

void heat_block_freed(struct block *block)
{
    traffic_block_freed(block);
}
