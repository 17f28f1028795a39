/* The hooks that follow the lives of contexts and captures. */
#include "lib/cuda/emulate/peers.h"
#include "lib/cuda/hooks/entry.h"
#include "lib/cuda/stage/stage.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"

static CUresult report_if_full(CUresult rc, CUdevice device)
{
    if (rc == CUDA_ERROR_OUT_OF_MEMORY)
        heap_report_full(device);
    return rc;
}

static CUresult created(CUresult rc, const CUcontext *context, CUdevice device)
{
    if (rc == CUDA_SUCCESS) {
        card_set locked = contexts_lock_changes(device);
        contexts_created(*context, device);
        contexts_unlock(locked);
    }
    return report_if_full(rc, device);
}

#define CREATE_CONTEXT(real, ...) \
    (heap_expect_context(device), created(WITH_ROOM(device, real(__VA_ARGS__)), out, device))

/* Releases the contexts lock. `context` is null if none has ended. */
static CUresult ended(CUresult rc, CUcontext context, CUdevice device, card_set locked)
{
    if (rc == CUDA_SUCCESS && context)
        contexts_ended(context, device);
    contexts_unlock(locked);
    if (rc == CUDA_SUCCESS && context)
        stage_context_ended(context);
    return rc;
}

static CUresult destroy_context(REAL(cuCtxDestroy), CUcontext context)
{
    CUdevice device = contexts_device_of(context);
    card_set locked = contexts_lock_changes(device);

    return ended(real(context), context, device, locked);
}

/* The lock keeps a new life of the context from starting before the old one is swept. */
static CUresult retain_once(REAL(cuDevicePrimaryCtxRetain), CUcontext *out, CUdevice device)
{
    card_set locked = contexts_lock_use(card_bit(device));
    CUresult rc = real(out, device);
    contexts_unlock(locked);
    return rc;
}

static CUresult retain_primary(REAL(cuDevicePrimaryCtxRetain), CUcontext *out, CUdevice device)
{
    heap_expect_context(device);
    return report_if_full(WITH_ROOM(device, retain_once(real, out, device)), device);
}

static CUresult release_primary(REAL(cuDevicePrimaryCtxRelease), CUdevice device)
{
    card_set locked = contexts_lock_changes(device);
    CUcontext primary = contexts_active_primary(device);
    unsigned flags;
    int active = 1;
    CUresult rc = real(device);

    (void)DRIVER_INSIST(cu.cuDevicePrimaryCtxGetState(device, &flags, &active));
    return ended(rc, active ? NULL : primary, device, locked);
}

static CUresult reset_primary(REAL(cuDevicePrimaryCtxReset), CUdevice device)
{
    card_set locked = contexts_lock_changes(device);
    CUcontext primary = contexts_active_primary(device);
    return ended(real(device), primary, device, locked);
}

static CUdevice device_of(CUstream stream)
{
    return contexts_device_of(contexts_of_stream(stream));
}

#define BEGIN_CAPTURE(real, ...)                                    \
    __extension__({                                                 \
        card_set locked = contexts_lock_changes(device_of(stream)); \
        CUresult begun = real(__VA_ARGS__);                         \
        if (begun == CUDA_SUCCESS)                                  \
            capture_began(stream);                                  \
        contexts_unlock(locked);                                    \
        begun;                                                      \
    })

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
    card_set locked = contexts_lock_use(contexts_all_devices());
    CUresult rc = real(stream);
    if (rc == CUDA_SUCCESS)
        capture_ended(stream);
    contexts_unlock(locked);
    return rc;
}

CONTEXT_HOOKS(DEFINE_HOOK)
