#include "lib/cuda/move/migrate.h"

#include <stdlib.h>

#include "base/say.h"
#include "lib/cuda/sync/caller.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"
#include "lib/cuda/sync/gate.h"

#define MILLISECOND UINT64_C(1000000)

/* Work on spilled memory is slow, so a queue that takes seconds need not be stuck. */
static const uint64_t timeouts[] = {
    [PATIENCE_OPTIONAL] = 1000 * MILLISECOND, [PATIENCE_NEEDED] = 10000 * MILLISECOND};
/* After a timeout, optional moves rest for this many times as long, doubling each time. */
enum { FIRST_REST = 4, LONGEST_REST = 256 };

static const char *_Atomic forbidden_by;
static atomic_bool happened;
static _Atomic uint64_t rest_until;
static _Atomic uint64_t rest = FIRST_REST;

/* The moves between one migrate_begin and its migrate_end. */
static struct {
    struct card *card;
    CUcontext context;
    struct visit visit;
    CUstream stream;
    struct spare {
        CUmemGenericAllocationHandle handle;
        size_t size; /* 0 if there is none */
        CUmemAllocationProp prop;
    } spares[TIERS];
} batch;

bool migrate_allowed(void)
{
    return !forbidden_by;
}

bool migrate_happened(void)
{
    return happened;
}

void migrate_forbid(const char *cause)
{
    if (forbidden_by)
        return;
    gate_enter();
    forbidden_by = cause;
    gate_leave();
}

/* These submit work through interfaces of their own, and are loaded only to be used. */
static void notice_engines(void)
{
    if (caller_has_library("libnvcuvid.") || caller_has_library("libnvidia-encode.") ||
        caller_has_library("libnvidia-opticalflow."))
        migrate_forbid("NVIDIA's video engine");
    else if (caller_has_library("libnvoptix."))
        migrate_forbid("OptiX");
}

static CUresult drain_context(CUcontext context, void *deadline)
{
    CUevent event;
    CUresult rc = cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = cu.cuCtxRecordEvent(context, event);
    if (rc == CUDA_SUCCESS) {
        do
            rc = cu.cuEventQuery(event);
        while (rc == CUDA_ERROR_NOT_READY && gate_pause(*(uint64_t *)deadline));
    }
    (void)DRIVER_INSIST(cu.cuEventDestroy_v2(event));
    if (contexts_current_device() == batch.card->device)
        batch.context = context;
    return rc;
}

/* Every card is drained: a peer copy can touch memory that its card has no access to. */
static CUresult prepare(struct card *card, uint64_t deadline)
{
    batch.card = card;
    batch.context = NULL;
    if (capture_any() || forbidden_by)
        return CUDA_ERROR_NOT_SUPPORTED;

    CUresult rc = contexts_each(contexts_all_devices(), drain_context, &deadline);
    if (rc != CUDA_SUCCESS)
        return rc;
    if (!batch.context)
        return CUDA_ERROR_INVALID_CONTEXT;

    rc = contexts_enter_this(batch.context, &batch.visit);
    if (rc == CUDA_SUCCESS)
        rc = cu.cuStreamCreate(&batch.stream, CU_STREAM_NON_BLOCKING);
    if (rc != CUDA_SUCCESS)
        contexts_leave(&batch.visit);
    return rc;
}

void migrate_report_end(const struct card *card)
{
    if (!forbidden_by)
        return;
    ledger_note_policy(card->ledger, POLICY_STAGE);
    if (ledger_first(LEDGER_MIGRATION_ENDED))
        say("the job uses %s, so what spills stays in RAM: moving it would not be safe.",
            forbidden_by);
}

static bool is_possible(struct card *card, enum patience patience)
{
    heap_lock();
    bool able = card->can_migrate;
    heap_unlock();
    if (!able || capture_any() || (patience == PATIENCE_OPTIONAL && gate_now() < rest_until))
        return false;

    notice_engines();
    migrate_report_end(card);
    return !forbidden_by;
}

bool migrate_begin(struct card *card, enum patience patience)
{
    if (!is_possible(card, patience))
        return false;

    uint64_t deadline = gate_now() + timeouts[patience];
    CUresult rc = CUDA_ERROR_NOT_READY;

    if (gate_close(deadline)) {
        contexts_lock_use(contexts_all_devices());
        rc = prepare(card, deadline);
        if (rc == CUDA_SUCCESS) {
            rest = FIRST_REST;
            heap_lock();
            return true;
        }
        contexts_unlock(contexts_all_devices());
        gate_open();
    }
    if (rc == CUDA_ERROR_NOT_READY) {
        rest_until = gate_now() + rest * timeouts[PATIENCE_OPTIONAL];
        rest = smaller(rest * 2, LONGEST_REST);
    }
    return false;
}

static void drop_spare(enum tier tier)
{
    struct spare *spare = &batch.spares[tier];

    if (spare->size)
        backing_release(batch.card, tier, spare->size, spare->handle);
    spare->size = 0;
}

static void keep_spare(const struct chunk *chunk, enum tier tier,
                       CUmemGenericAllocationHandle handle)
{
    drop_spare(tier);
    batch.spares[tier] = (struct spare){handle, chunk->size, chunk->block->prop};
}

static CUresult obtain(const struct chunk *chunk, enum tier tier, CUmemGenericAllocationHandle *out)
{
    struct spare *spare = &batch.spares[tier];
    const CUmemAllocationProp *prop = &chunk->block->prop;

    if (spare->size == chunk->size &&
        spare->prop.requestedHandleTypes == prop->requestedHandleTypes &&
        spare->prop.allocFlags.gpuDirectRDMACapable == prop->allocFlags.gpuDirectRDMACapable) {
        *out = spare->handle;
        spare->size = 0;
        return CUDA_SUCCESS;
    }
    drop_spare(tier);
    return backing_create(chunk->block, tier, chunk->size, out);
}

/* Copies one backing to another through an address range of our own. */
static CUresult copy_backing(CUmemGenericAllocationHandle to, CUmemGenericAllocationHandle from,
                             size_t size)
{
    card_set own = card_bit(batch.card->device);
    CUdeviceptr window;
    CUresult rc = cu.cuMemAddressReserve(&window, 2 * size, GRANULE, 0, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = cu.cuMemMap(window, size, 0, to, 0);
    if (rc != CUDA_SUCCESS)
        goto free_window;
    size_t mapped = size;
    rc = cu.cuMemMap(window + size, size, 0, from, 0);
    if (rc != CUDA_SUCCESS)
        goto unmap;
    mapped += size;

    rc = backing_grant(window, mapped, own, own, own);
    if (rc == CUDA_SUCCESS)
        rc = cu.cuMemcpyDtoDAsync_v2(window, window + size, size, batch.stream);
    if (rc == CUDA_SUCCESS)
        rc = DRIVER_INSIST(cu.cuStreamSynchronize(batch.stream));
unmap:
    (void)DRIVER_INSIST(cu.cuMemUnmap(window, mapped));
free_window:
    (void)DRIVER_INSIST(cu.cuMemAddressFree(window, 2 * size));
    return rc;
}

CUresult migrate_chunk(struct chunk *chunk)
{
    const struct mapping *mapping = LIST_FIRST(&chunk->block->mappings);
    enum tier to = chunk->tier == TIER_VRAM ? TIER_RAM : TIER_VRAM;
    CUdeviceptr addr = chunk_address(chunk);
    CUmemGenericAllocationHandle fresh;
    CUresult rc = obtain(chunk, to, &fresh);
    if (rc != CUDA_SUCCESS)
        return rc;

    /* Unmapping comes first: work that slipped past the gate then faults, where otherwise its write
     * would be lost without a sign. */
    happened = true;
    rc = cu.cuMemUnmap(addr, chunk->size);
    if (rc != CUDA_SUCCESS)
        goto give_up;
    rc = copy_backing(fresh, chunk->handle, chunk->size);
    if (rc == CUDA_SUCCESS)
        rc = backing_map(fresh, addr, chunk->size, mapping->readers, mapping->writers);
    if (rc != CUDA_SUCCESS)
        goto restore;

    keep_spare(chunk, chunk->tier, chunk->handle);
    chunk->handle = fresh;
    chunk->tier = to;
    ledger_count(batch.card->ledger, LEDGER_MIGRATED_BYTES, chunk->size);
    if (to == TIER_RAM)
        card_note_spill(batch.card);
    return CUDA_SUCCESS;

restore:
    /* Page tables may need the VRAM that the spares hold. */
    drop_spare(TIER_VRAM);
    if (DRIVER_INSIST(backing_map(chunk->handle, addr, chunk->size, mapping->readers,
                                  mapping->writers)) != CUDA_SUCCESS) {
        /* The GPU must never run with a hole under a live pointer. */
        say("the driver lost a GPU memory mapping. Run the job again with --policy stage.");
        abort();
    }
give_up:
    backing_release(batch.card, to, chunk->size, fresh);
    return rc;
}

void migrate_end(void)
{
    drop_spare(TIER_VRAM);
    drop_spare(TIER_RAM);
    (void)DRIVER_INSIST(cu.cuStreamDestroy_v2(batch.stream));
    contexts_leave(&batch.visit);
    heap_unlock();
    contexts_unlock(contexts_all_devices());
    gate_open();
}
