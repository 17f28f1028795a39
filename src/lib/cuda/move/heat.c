#include "lib/cuda/move/heat.h"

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

void heat_range(CUdeviceptr addr, size_t bytes, unsigned crossings)
{
    if (thread_muted)
        return;
    heap_lock();
    if (traffic_matters())
        traffic_charge(&addr, 1, placement_reach_exactly(bytes, crossings));
    heap_unlock();
}

void heat_mute(bool muted)
{
    thread_muted = muted;
}

void heat_code_unloaded(void)
{
    heap_lock();
    arguments_forget();
    heap_unlock();
}
