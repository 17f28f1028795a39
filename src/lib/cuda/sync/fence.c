#include "lib/cuda/sync/fence.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/system.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/streams.h"

/* One event; the fence is the list of them. The first entry is only the list's head. */
struct fence {
    struct fence *next;
    CUdevice device;
    uint64_t life; /* of the event's context */
    CUevent event;
    bool spare; /* it is the context's spare event, which is not ours to destroy */
};

struct recording {
    struct fence *fence;
    CUcontext own;
    card_set cards;
    CUstream stream;
    bool of_stream; /* record on `stream`, in `own`; otherwise for whole contexts */
};

/* Another thread may record the spare event again before we have polled it. That only makes a fence
 * cover more work, and whoever polls has a way out. */
static CUresult record_in(struct context *context, void *argument)
{
    const struct recording *recording = argument;
    if (context->handle != recording->own && !(recording->cards & card_bit(context->device)))
        return CUDA_SUCCESS;

    struct fence mark = {recording->fence->next, context->device, context->life, NULL, false};
    CUresult rc = cu.cuEventCreate(&mark.event, CU_EVENT_DISABLE_TIMING);
    if (rc != CUDA_SUCCESS) {
        if (recording->of_stream || !context->spare_event)
            return rc;
        mark.event = context->spare_event;
        mark.spare = true;
    }
    recording->fence->next = allocate(sizeof mark);
    *recording->fence->next = mark;
    return recording->of_stream ? cu.cuEventRecord(mark.event, recording->stream)
                                : cu.cuCtxRecordEvent(context->handle, mark.event);
}

static CUresult record(struct recording recording, CUdevice own_device, struct fence **out)
{
    if (recording.own && own_device < 0)
        return CUDA_ERROR_INVALID_CONTEXT;

    recording.fence = allocate(sizeof *recording.fence);
    CUresult rc = contexts_each(recording.cards | card_bit(own_device), record_in, &recording);
    /* A green context is not among those that we know. */
    if (rc == CUDA_SUCCESS && recording.own && !recording.fence->next)
        rc = CUDA_ERROR_INVALID_CONTEXT;
    if (rc == CUDA_SUCCESS)
        *out = recording.fence;
    else
        fence_free(recording.fence);
    return rc;
}

CUresult fence_after_contexts(CUcontext own, CUdevice own_device, card_set cards,
                              struct fence **out)
{
    if (!fence_covers_contexts())
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!capture_lock_out())
        return CUDA_ERROR_NOT_READY;
    CUresult rc =
        record((struct recording){.own = own, .cards = cards}, own ? own_device : -1, out);
    capture_let_in();
    return rc;
}

CUresult fence_after_stream(CUstream stream, struct fence **out)
{
    CUcontext context;
    CUresult rc = cu.cuStreamGetCtx(stream, &context);

    if (rc != CUDA_SUCCESS)
        return rc;
    return record((struct recording){.own = context, .stream = stream, .of_stream = true},
                  contexts_device_of(context), out);
}

CUresult fence_poll(struct fence *fence)
{
    CUresult result = CUDA_SUCCESS;

    for (const struct fence *mark = fence->next; mark; mark = mark->next) {
        if (!contexts_hold(mark->device))
            return CUDA_ERROR_NOT_READY;
        CUresult rc =
            contexts_find(mark->device, mark->life) ? cu.cuEventQuery(mark->event) : CUDA_SUCCESS;
        contexts_unhold(mark->device);
        if (rc != CUDA_SUCCESS && (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY))
            result = rc;
    }
    return result;
}

void fence_free(struct fence *fence)
{
    for (struct fence *next, *mark = fence; mark; mark = next) {
        next = mark->next;
        /* If the card is locked, the event is left to go with its context. */
        if (mark->event && !mark->spare && contexts_hold(mark->device)) {
            if (contexts_find(mark->device, mark->life))
                (void)DRIVER_UNDO(cu.cuEventDestroy_v2(mark->event));
            contexts_unhold(mark->device);
        }
        free(mark);
    }
}

static CUresult synchronize(void)
{
    if (!capture_begin_wait())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUresult rc = cu.cuCtxSynchronize();
    capture_end_wait();
    return rc;
}

/* An old driver can only block until a context is done, so we ask it once that looks to be so. */
static CUresult synchronize_if_idle(struct context *context, void *unused)
{
    (void)context, (void)unused;
    return streams_look_idle() ? synchronize() : CUDA_ERROR_NOT_READY;
}

static CUresult poll_everything(struct fence **fence)
{
    if (!fence_covers_contexts())
        return contexts_each(contexts_all_devices(), synchronize_if_idle, NULL);

    CUresult rc =
        *fence ? CUDA_SUCCESS : fence_after_contexts(NULL, -1, contexts_all_devices(), fence);
    return rc == CUDA_SUCCESS ? fence_poll(*fence) : rc;
}

CUresult fence_drain(struct deadline until)
{
    struct fence *fence = NULL;
    unsigned mode = capture_relax();
    CUresult rc = poll_everything(&fence);

    /* The last poll comes after the deadline, however long this thread was off the CPU. */
    for (bool in_time = true; rc == CUDA_ERROR_NOT_READY && in_time;) {
        in_time = deadline_pause(until);
        rc = poll_everything(&fence);
    }
    fence_free(fence);
    capture_restore(mode);
    return rc;
}

/* Waiting on an event, unlike waiting on a context, leaves other threads free to capture. */
static CUresult wait_on_event(void)
{
    CUevent event;
    CUresult rc = cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (rc != CUDA_SUCCESS)
        return synchronize();

    rc = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (capture_lock_out()) {
        rc = cu.cuCtxRecordEvent(contexts_current(), event);
        capture_let_in();
    }
    /* If the fault is the context's and not our event's, the plain wait reports it too. */
    if (rc != CUDA_SUCCESS || cu.cuEventSynchronize(event) != CUDA_SUCCESS)
        rc = synchronize();
    (void)DRIVER_UNDO(cu.cuEventDestroy_v2(event));
    return rc;
}

CUresult fence_wait_for_context(void)
{
    assert_no_locks();
    unsigned mode = capture_relax();
    CUresult rc = fence_covers_contexts() ? wait_on_event() : synchronize();
    capture_restore(mode);
    return rc;
}

static CUresult wait_in(struct context *context, void *unused)
{
    (void)context, (void)unused;
    return fence_wait_for_context();
}

CUresult fence_wait_for_cards(card_set cards)
{
    return contexts_each(cards, wait_in, NULL);
}
