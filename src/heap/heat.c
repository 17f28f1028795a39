/* Turns what the hooks report into traffic, and remembers the work of each graph. */
#include "heap/heat.h"

#include <stdlib.h>

#include "heap/arguments.h"
#include "heap/map.h"
#include "heap/traffic.h"

/* One operand of a graph's work. */
struct use {
    CUdeviceptr addr;
    size_t bytes; /* 0 if only its start is known */
    unsigned crossings;
};

struct graph_uses {
    size_t count, capacity;
    struct use uses[];
};

static struct map graphs;
static struct arguments arguments; /* too large for a small thread's stack */
static _Thread_local bool thread_muted;

void heat_launch(const struct launch *launch)
{
    if (thread_muted)
        return;
    heap_lock();
    if (traffic_matters()) {
        arguments_scan(launch, &arguments);
        traffic_buffers(arguments.pointers, arguments.count, arguments.crossings);
    }
    heap_unlock();
}

void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings)
{
    if (thread_muted)
        return;
    heap_lock();
    if (traffic_matters())
        traffic_range(addr, bytes, crossings);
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

static void remember(CUgraphExec exec, struct use use)
{
    struct graph_uses *graph = map_get(&graphs, (uintptr_t)exec);

    if (!graph || graph->count == graph->capacity) {
        size_t count = graph ? graph->count : 0, capacity = 2 * count + 16;

        graph = realloc(graph, sizeof *graph + capacity * sizeof *graph->uses);
        if (!graph)
            return; /* It was only a hint. */
        graph->count = count;
        graph->capacity = capacity;
        need_put(&graphs, (uintptr_t)exec, graph);
    }
    graph->uses[graph->count++] = use;
}

void heat_graph_kernel(CUgraphExec exec, const struct launch *launch)
{
    heap_lock();
    arguments_scan(launch, &arguments);
    for (size_t i = 0; i < arguments.count; i++)
        remember(exec, (struct use){arguments.pointers[i], 0, arguments.crossings});
    heap_unlock();
}

void heat_graph_range(CUgraphExec exec, CUdeviceptr addr, size_t bytes)
{
    heap_lock();
    if (bytes && mapping_at(addr))
        remember(exec, (struct use){addr, bytes, 1});
    heap_unlock();
}

void heat_graph_launch(CUgraphExec exec)
{
    heap_lock();
    const struct graph_uses *graph = traffic_matters() ? map_get(&graphs, (uintptr_t)exec) : NULL;

    for (size_t i = 0; graph && i < graph->count; i++) {
        const struct use *use = &graph->uses[i];
        if (use->bytes)
            traffic_range(use->addr, use->bytes, use->crossings);
        else
            traffic_buffers(&use->addr, 1, use->crossings);
    }
    heap_unlock();
}

void heat_graph_forget(CUgraphExec exec)
{
    heap_lock();
    free(map_remove(&graphs, (uintptr_t)exec));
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
