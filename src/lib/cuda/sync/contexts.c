#include "lib/cuda/sync/contexts.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/move/heat.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/capture.h"

struct created {
    LIST_ENTRY(created) link;
    CUcontext context;
};

static struct {
    pthread_rwlock_t lock;
    LIST_HEAD(, created) created;
} cards[MAX_CARDS] = {
    [0 ... MAX_CARDS - 1] = {.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP}};

int contexts_device_count(void)
{
    static atomic_int known;
    int count = known;

    if (!count && DRIVER_INSIST(cu.cuDeviceGetCount(&count)) == CUDA_SUCCESS)
        known = count = count < MAX_CARDS ? count : MAX_CARDS;
    return count;
}

card_set contexts_all_devices(void)
{
    return (card_set)((UINT64_C(1) << contexts_device_count()) - 1);
}

card_set contexts_lock_use(card_set devices)
{
    for (card_set rest = devices; rest; rest &= rest - 1)
        pthread_rwlock_rdlock(&cards[__builtin_ctz(rest)].lock);
    return devices;
}

card_set contexts_lock_changes(CUdevice device)
{
    if (card_bit(device))
        pthread_rwlock_wrlock(&cards[device].lock);
    return card_bit(device);
}

void contexts_unlock(card_set locked)
{
    for (; locked; locked &= locked - 1)
        pthread_rwlock_unlock(&cards[__builtin_ctz(locked)].lock);
}

void contexts_created(CUcontext context, CUdevice device)
{
    if (!card_bit(device))
        return;

    struct created *entry = allocate(sizeof *entry);
    entry->context = context;
    LIST_INSERT_HEAD(&cards[device].created, entry, link);
}

void contexts_ended(CUcontext context, CUdevice device)
{
    struct created *entry = card_bit(device) ? LIST_FIRST(&cards[device].created) : NULL;

    for (; entry; entry = LIST_NEXT(entry, link)) {
        if (entry->context == context) {
            LIST_REMOVE(entry, link);
            free(entry);
            break;
        }
    }
    capture_context_ended(context);
    heat_code_unloaded();

    unsigned mode = capture_relax();
    heap_lock();
    freed_sweep(context);
    allocation_sweep(context);
    heap_unlock();
    capture_restore(mode);
}

CUdevice contexts_current_device(void)
{
    CUdevice device;

    return DRIVER_INSIST(cu.cuCtxGetDevice(&device)) == CUDA_SUCCESS ? device : -1;
}

CUresult contexts_enter_this(CUcontext context, struct visit *visit)
{
    CUcontext current = NULL;
    CUresult rc = CUDA_SUCCESS;

    (void)cu.cuCtxGetCurrent(&current);
    if (current != context)
        rc = cu.cuCtxPushCurrent_v2(context);
    *visit = (struct visit){.retained = -1, .pushed = current != context && rc == CUDA_SUCCESS};
    return rc;
}

void contexts_leave(const struct visit *visit)
{
    CUcontext popped;

    if (visit->pushed)
        (void)DRIVER_INSIST(cu.cuCtxPopCurrent_v2(&popped));
    if (visit->retained >= 0)
        (void)DRIVER_INSIST(cu.cuDevicePrimaryCtxRelease_v2(visit->retained));
}

/* Leaves *context null if the primary is not active: retaining would create it. The driver is asked
 * because the CUDA runtime can obtain a primary context by a route that we do not see. */
static CUresult enter_primary(CUdevice device, CUcontext *context, struct visit *visit)
{
    unsigned flags;
    int active = 0;
    CUresult rc = DRIVER_INSIST(cu.cuDevicePrimaryCtxGetState(device, &flags, &active));

    *context = NULL;
    if (rc != CUDA_SUCCESS || !active)
        return rc;
    rc = DRIVER_INSIST(cu.cuDevicePrimaryCtxRetain(context, device));
    if (rc != CUDA_SUCCESS)
        return rc;
    rc = DRIVER_INSIST(contexts_enter_this(*context, visit));
    visit->retained = device;
    if (rc != CUDA_SUCCESS)
        contexts_leave(visit);
    return rc;
}

bool contexts_enter(CUdevice device, struct visit *visit)
{
    CUcontext primary;

    *visit = (struct visit){.retained = -1};
    return contexts_current_device() == device ||
           (enter_primary(device, &primary, visit) == CUDA_SUCCESS && primary);
}

CUcontext contexts_active_primary(CUdevice device)
{
    CUcontext primary;
    struct visit visit;

    if (enter_primary(device, &primary, &visit) != CUDA_SUCCESS || !primary)
        return NULL;
    contexts_leave(&visit);
    return primary;
}

CUdevice contexts_device_of(CUcontext context)
{
    struct visit visit;

    if (DRIVER_INSIST(contexts_enter_this(context, &visit)) != CUDA_SUCCESS)
        return -1;
    CUdevice device = contexts_current_device();
    contexts_leave(&visit);
    return device;
}

CUcontext contexts_of_stream(CUstream stream)
{
    CUcontext context;

    return DRIVER_INSIST(cu.cuStreamGetCtx(stream, &context)) == CUDA_SUCCESS ? context : NULL;
}

CUresult contexts_each(card_set devices, CUresult (*act)(CUcontext, void *), void *argument)
{
    CUresult rc = CUDA_SUCCESS;

    for (; devices && rc == CUDA_SUCCESS; devices &= devices - 1) {
        CUdevice device = __builtin_ctz(devices);
        CUcontext primary;
        struct visit visit;

        rc = enter_primary(device, &primary, &visit);
        if (rc == CUDA_SUCCESS && primary) {
            rc = act(primary, argument);
            contexts_leave(&visit);
        }
        for (struct created *entry = LIST_FIRST(&cards[device].created);
             entry && rc == CUDA_SUCCESS; entry = LIST_NEXT(entry, link)) {
            rc = contexts_enter_this(entry->context, &visit);
            if (rc == CUDA_SUCCESS)
                rc = act(entry->context, argument);
            contexts_leave(&visit);
        }
    }
    return rc;
}

static CUresult synchronize(CUcontext context, void *unused)
{
    (void)context;
    (void)unused;
    return cu.cuCtxSynchronize();
}

CUresult contexts_wait(card_set devices)
{
    return contexts_each(devices, synchronize, NULL);
}
