/* heap_alloc: the real allocator where that will do, else a block or slab of ours. */
#include <stdlib.h>

#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/alloc/refuse.h"
#include "lib/cuda/move/balance.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"

/* Asking the driver how much is free costs more than a small allocation does. */
#define CREDIT (32 * MIB)

/* Native memory can never be evicted, so beside it the reserve is only as good as the chunks that
 * can be. */
static bool has_native_room(struct card *card, const struct request *request)
{
    if (card->spillway == SPILLWAY_NONE)
        return true;
    if (request->bytes > card->credit) {
        size_t evictable = card_migrates(card) ? card->block_vram : 0;
        size_t keep = excess(RESERVE_WITHOUT_EVICTION, evictable);
        size_t free_bytes = card_free(card);

        if (keep < card_reserve(card))
            keep = card_reserve(card);
        if (card->pool)
            free_bytes += pool_idle_bytes(card->pool);
        card->credit = smaller(excess(free_bytes, keep), request->bytes + CREDIT);
    }
    if (request->bytes > card->credit)
        return false;
    card->credit -= request->bytes;
    return true;
}

/* The driver may wait for the GPU here, so the heap lock is dropped. */
static CUresult alloc_native(struct allocation *allocation, const struct request *request)
{
    if (!card_take(allocation->card, TIER_VRAM, request->bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;

    heap_unlock();
    CUresult rc = request->native(request, &allocation->addr);
    heap_lock();
    if (rc == CUDA_SUCCESS)
        card_note_native(allocation->card);
    else
        card_give(allocation->card, TIER_VRAM, request->bytes);
    return rc;
}

static CUresult alloc_ours(struct allocation *allocation)
{
    size_t size = slab_rounded(allocation->size);
    unsigned mode = capture_relax();
    CUresult rc = size < GRANULE ? slab_take(allocation)
                                 : place_mapping(allocation->card, size, &allocation->mapping);

    if (rc == CUDA_SUCCESS && size >= GRANULE) {
        allocation->mapping->allocation = allocation;
        allocation->addr = allocation->mapping->addr;
    }
    capture_restore(mode);
    return rc;
}

static CUresult alloc_somewhere(struct allocation *allocation, const struct request *request)
{
    struct card *card = allocation->card;
    bool large = request->bytes >= GRANULE;
    /* Memory must start in our chunks if it is ever to move. But a pool packs tighter and reuses
     * memory faster than we can, which is worth more. */
    bool movable = large && card_migrates(card) && !request->ordered;

    if (!movable && has_native_room(card, request)) {
        CUresult rc = alloc_native(allocation, request);
        if (rc != CUDA_ERROR_OUT_OF_MEMORY)
            return rc;
    }
    /* What the program has already freed must not make it spill. */
    if (!card->bytes[TIER_RAM] && freed_any() && !card_fits(card, slab_rounded(request->bytes)))
        (void)freed_await();
    if (card->spillway != SPILLWAY_NONE)
        return alloc_ours(allocation);

    card->shortfall = request->bytes;
    (void)refuse_first(card, request->bytes, false);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* Runs with the request's context current and the heap lock held. */
static CUresult alloc_on(struct card *card, CUcontext context, const struct request *request,
                         CUdeviceptr *out)
{
    struct allocation *allocation = allocate(sizeof *allocation);

    *allocation = (struct allocation){
        .size = request->bytes, .card = card, .context = context, .pool = request->pool};
    CUresult rc = alloc_somewhere(allocation, request);
    if (rc == CUDA_ERROR_OUT_OF_MEMORY && !refuse_pending() && freed_await())
        rc = alloc_somewhere(allocation, request);
    if (rc != CUDA_SUCCESS) {
        free(allocation);
        return rc;
    }
    allocation->id = heap_new_id();
    allocation_register(allocation);
    *out = allocation->addr;
    return rc;
}

/* Beyond the card and the whole budget: nothing is worth trying. */
static CUresult alloc_absurd(struct card *card, const struct request *request, CUdeviceptr *out)
{
    heap_unlock();
    CUresult rc = request->native(request, out);
    heap_lock();
    card->shortfall = excess(request->bytes, card_room(card));
    (void)refuse_first(card, 0, false);
    return rc;
}

static CUresult alloc_in(CUcontext context, struct request *request, CUdeviceptr *out)
{
    enum caller caller = request->ordered ? CALLER_OTHER : caller_identify();
    /* NCCL hands its buffers to peers and network cards in ways that we cannot follow. */
    if (caller == CALLER_NCCL)
        return WITH_ROOM(CURRENT_CARD, request->native(request, out));
    refuse_note_caller(caller);
    freed_collect(COLLECT_SURPLUS);

    heap_lock();
    struct card *card = card_current();
    if (!card || (request->ordered && !pool_adopt(card, &request->pool))) {
        heap_unlock();
        return request->native(request, out);
    }
    selftest_run(card);

    CUresult rc = CUDA_SUCCESS;
    if (excess(request->bytes, card->total) > ledger_ram_limit())
        rc = alloc_absurd(card, request, out);
    else if (!request->ordered || !freed_reuse(context, request, out))
        rc = alloc_on(card, context, request, out);
    if (rc == CUDA_ERROR_OUT_OF_MEMORY)
        place_report(card, request->bytes);
    heap_unlock();

    refuse_request_ended();
    if (rc == CUDA_SUCCESS && !request->ordered && heap_has_spilled)
        balance_at_wait();
    return rc;
}

CUresult heap_alloc(struct request request, CUdeviceptr *out)
{
    CUcontext context = NULL;
    struct visit visit;

    if (request.ordered)
        context = contexts_of_stream(request.stream);
    else
        (void)DRIVER_INSIST(cu.cuCtxGetCurrent(&context));
    /* Under capture a stream-ordered allocation is a node of the graph, which owns its memory. */
    if (!out || !request.bytes || !context || (request.ordered && capture_includes(request.stream)))
        return request.native(&request, out);

    CUresult rc = contexts_enter_this(context, &visit);
    if (rc == CUDA_SUCCESS)
        rc = alloc_in(context, &request, out);
    contexts_leave(&visit);
    return rc;
}
