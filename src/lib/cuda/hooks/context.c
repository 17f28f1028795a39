/* The hooks that follow the lives of contexts, streams and captures. */
#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/alloc/ready.h"
#include "lib/cuda/alloc/registry.h"
#include "lib/cuda/emulate/graph.h"
#include "lib/cuda/emulate/peers.h"
#include "lib/cuda/hooks/entry.h"
#include "lib/cuda/move/graph_use.h"
#include "lib/cuda/move/heat.h"
#include "lib/cuda/stage/stage.h"
#include "lib/cuda/store/pinned.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/streams.h"

static CUresult report_if_full(CUresult rc, CUdevice device)
{
    if (rc != CUDA_ERROR_OUT_OF_MEMORY)
        return rc;

    heap_lock();
    const struct card *card = card_of(device);
    heap_unlock();
    if (card)
        ledger_card_full(card->ledger);
    return rc;
}

/* Each try starts with the self-test, whose helper may have found the card too full as well. */
#define CREATING_CONTEXT(call) \
    report_if_full(WITH_ROOM(device, 0, (ready_for_context(device), call)), device)

/* A move must know of every context that may have work, so the gate covers both steps. */
#define CREATE_CONTEXT(real, ...)           \
    CREATING_CONTEXT(__extension__({        \
        gate_enter();                       \
        CUresult made = real(__VA_ARGS__);  \
        if (made == CUDA_SUCCESS) {         \
            contexts_lock(device);          \
            contexts_created(*out, device); \
            contexts_unlock(device);        \
        }                                   \
        gate_leave();                       \
        made;                               \
    }))

static CUresult retain_primary(REAL(cuDevicePrimaryCtxRetain), CUcontext *out, CUdevice device)
{
    (void)real;
    return CREATING_CONTEXT(contexts_retain_primary(out, device));
}

/* Under the card's contexts lock. The driver has freed what the context owned; we do the same for
 * our stand-ins, and forget the rest. */
static void sweep(CUcontext context, CUdevice device)
{
    contexts_ended(context, device);
    capture_context_ended(context);
    streams_context_ended(context);
    stage_context_ended(context);
    graph_use_context_ended(context);
    heat_code_unloaded();

    unsigned mode = capture_relax();
    heap_lock();
    deferred_context_ended(context);
    registry_context_ended(context);
    pinned_context_ended(context);
    heap_unlock();
    capture_restore(mode);
}

static CUresult destroy_context(REAL(cuCtxDestroy), CUcontext context)
{
    CUdevice device = contexts_device_of(context);

    contexts_lock(device);
    CUresult rc = real(context);
    if (rc == CUDA_SUCCESS)
        sweep(context, device);
    contexts_unlock(device);
    return rc;
}

static bool primary_has_ended(CUdevice device)
{
    unsigned flags;
    int active = 1;

    (void)DRIVER_UNDO(cu.cuDevicePrimaryCtxGetState(device, &flags, &active));
    return !active;
}

static CUresult end_primary(REAL(cuDevicePrimaryCtxRelease), CUdevice device, bool surely)
{
    contexts_lock(device);
    CUcontext primary = contexts_active_primary(device);
    CUresult rc = real(device);
    if (rc == CUDA_SUCCESS && primary && (surely || primary_has_ended(device)))
        sweep(primary, device);
    contexts_unlock(device);
    return rc;
}

#define release_primary(real, device) end_primary(real, device, false)
#define reset_primary(real, device) end_primary(real, device, true)

/* `context` is the one that was waited for, or null for the current one. */
static CUresult synchronized(CUresult rc, CUcontext context)
{
    struct context_scope scope = {0};

    if (rc == CUDA_SUCCESS && (!context || contexts_enter(context, &scope) == CUDA_SUCCESS)) {
        deferred_after_context_wait();
        contexts_leave(&scope);
    }
    return rc;
}

#define SYNCHRONIZE_CURRENT(real, ...) synchronized(real(), NULL)
#define synchronize(real, context) synchronized(real(context), context)

static CUresult stream_created(CUresult rc, const CUstream *stream)
{
    if (rc == CUDA_SUCCESS)
        streams_created(*stream);
    return rc;
}

#define CREATE_STREAM(real, ...) stream_created(real(__VA_ARGS__), out)

/* Its handle may be used again as soon as the driver is done, so we forget it first. A capture of
 * the stream ends with it, but has to count until then. */
static CUresult destroy_stream(REAL(cuStreamDestroy), CUstream stream)
{
    struct capture *capture = capture_detach(stream);

    streams_destroying(stream);
    CUresult rc = real(stream);
    if (capture)
        capture_abandon(capture);
    return rc;
}

#define BEGIN_CAPTURE(real, ...)                            \
    __extension__({                                         \
        struct capture *capture = capture_announce(stream); \
        CUresult begun = real(__VA_ARGS__);                 \
        if (begun != CUDA_SUCCESS)                          \
            capture_abandon(capture);                       \
        begun;                                              \
    })

/* Nothing moves during a capture. Before it stops counting, its graph takes hold of what it copies.
 */
static CUresult end_capture(REAL(cuStreamEndCapture), CUstream stream, CUgraph *out)
{
    CUresult rc = real(stream, out);

    if (rc == CUDA_SUCCESS && out && *out)
        graph_hold(*out, *out);
    /* Some errors end the capture, and some leave it going. */
    if (rc == CUDA_SUCCESS || !capture_includes(stream))
        capture_ended(stream);
    return rc;
}

CONTEXT_HOOKS(DEFINE_HOOK)
