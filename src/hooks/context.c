/* The hooks that follow the lives of contexts and captures. */
#include "heap/capture.h"
#include "heap/contexts.h"
#include "heap/peers.h"
#include "hooks/entry.h"
#include "stage/stage.h"

static CUresult report_if_full(CUresult rc, CUdevice device)
{
    if (rc == CUDA_ERROR_OUT_OF_MEMORY)
        heap_report_full(device);
    return rc;
}

static CUresult created(CUresult rc, const CUcontext *context, CUdevice device)
{
    if (rc == CUDA_SUCCESS) {
        contexts_lock_changes();
        contexts_created(*context, device);
        contexts_unlock();
    }
    return report_if_full(rc, device);
}

#define CREATE_CONTEXT(real, ...) \
    (heap_expect_context(device), created(WITH_ROOM(device, real(__VA_ARGS__)), out, device))

/* Releases the contexts lock. `context` is null if none has ended. */
static CUresult ended(CUresult rc, CUcontext context)
{
    if (rc == CUDA_SUCCESS && context)
        contexts_ended(context);
    contexts_unlock();
    if (rc == CUDA_SUCCESS && context)
        stage_context_ended(context);
    return rc;
}

static CUresult destroy_context(REAL(cuCtxDestroy), CUcontext context)
{
    contexts_lock_changes();
    return ended(real(context), context);
}

/* The lock keeps a new life of the context from starting before the old one is swept. */
static CUresult retain_once(REAL(cuDevicePrimaryCtxRetain), CUcontext *out, CUdevice device)
{
    contexts_lock_use();
    CUresult rc = real(out, device);
    contexts_unlock();
    return rc;
}

static CUresult retain_primary(REAL(cuDevicePrimaryCtxRetain), CUcontext *out, CUdevice device)
{
    heap_expect_context(device);
    return report_if_full(WITH_ROOM(device, retain_once(real, out, device)), device);
}

static CUresult release_primary(REAL(cuDevicePrimaryCtxRelease), CUdevice device)
{
    contexts_lock_changes();
    CUcontext primary = contexts_active_primary(device);
    unsigned flags;
    int active = 1;
    CUresult rc = real(device);

    (void)DRIVER_INSIST(cu.cuDevicePrimaryCtxGetState(device, &flags, &active));
    return ended(rc, active ? NULL : primary);
}

static CUresult reset_primary(REAL(cuDevicePrimaryCtxReset), CUdevice device)
{
    contexts_lock_changes();
    CUcontext primary = contexts_active_primary(device);
    return ended(real(device), primary);
}

/* Releases the contexts lock. */
static CUresult began(CUresult rc, CUstream stream)
{
    if (rc == CUDA_SUCCESS)
        capture_began(stream);
    contexts_unlock();
    return rc;
}

#define BEGIN_CAPTURE(real, ...) (contexts_lock_changes(), began(real(__VA_ARGS__), stream))

static CUresult end_capture(REAL(cuStreamEndCapture), CUstream stream, CUgraph *out)
{
    CUresult rc = real(stream, out);

    /* Some errors end the capture, and some leave it going. */
    if (rc == CUDA_SUCCESS || !capture_includes(stream))
        capture_ended(stream);
    return rc;
}

static CUresult destroy_stream(REAL(cuStreamDestroy), CUstream stream)
{
    if (!capture_any())
        return real(stream);

    /* Its handle may be used again at once, for a capture that must not be forgotten. */
    contexts_lock_use();
    CUresult rc = real(stream);
    if (rc == CUDA_SUCCESS)
        capture_ended(stream);
    contexts_unlock();
    return rc;
}

CONTEXT_HOOKS(DEFINE_HOOK)
