#include "lib/cuda/stage/timeline.h"

#include "base/size.h"
#include "lib/cuda/sync/capture.h"

bool timeline_mark(struct timeline *timeline)
{
    CUevent *event = &timeline->events[(timeline->marks + 1) % TIMELINE_EVENTS];

    if (!*event && DRIVER_UNDO(cu.cuEventCreate(event, CU_EVENT_DISABLE_TIMING)) != CUDA_SUCCESS)
        *event = NULL;
    if (!*event || DRIVER_UNDO(cu.cuEventRecord(*event, timeline->stream)) != CUDA_SUCCESS)
        return false;
    timeline->marks++;
    return true;
}

bool timeline_await(const struct timeline *timeline, uint64_t mark, CUstream waiter)
{
    /* An old mark's event has been used again. The oldest that is left comes after it. */
    uint64_t kept = larger(mark, excess(timeline->marks + 1, TIMELINE_EVENTS));

    return !mark || cu.cuStreamWaitEvent(waiter, timeline->events[kept % TIMELINE_EVENTS], 0) ==
                        CUDA_SUCCESS;
}

bool timeline_is_done(const struct timeline *timeline)
{
    if (!timeline->marks)
        return true;

    unsigned mode = capture_relax();
    CUresult rc = cu.cuEventQuery(timeline->events[timeline->marks % TIMELINE_EVENTS]);
    capture_restore(mode);
    return rc == CUDA_SUCCESS;
}
