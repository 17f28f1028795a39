#include "heap/heat.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
void heat_launch(const struct launch *launch)
{
}
void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings)
{
}
void heat_mute(bool muted)
{
}
void heat_graph_kernel(CUgraphExec exec, const struct launch *launch)
{
}
void heat_graph_range(CUgraphExec exec, CUdeviceptr addr, size_t bytes)
{
}
void heat_graph_launch(CUgraphExec exec)
{
}
void heat_graph_forget(CUgraphExec exec)
{
}
void heat_code_unloaded(void)
{
}
void heat_block_created(struct block *block)
{
}
void heat_block_freed(struct block *block)
{
}
