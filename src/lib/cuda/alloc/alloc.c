#include "lib/cuda/alloc/alloc.h"

#include <stdlib.h>

#include "base/system.h"
#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/alloc/ladder.h"
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/alloc/pytorch.h"
#include "lib/cuda/alloc/ready.h"
#include "lib/cuda/alloc/reclaim.h"
#include "lib/cuda/alloc/registry.h"
#include "lib/cuda/alloc/slab.h"
#include "lib/cuda/move/balance.h"
#include "lib/cuda/move/evict.h"
#include "lib/cuda/sync/capture.h"

/* The ladder's callbacks get back from `need` to the rest. */
struct allocation_need {
    struct need need;
    const struct request *request;
    struct allocation *allocation;
    CUdeviceptr addr; /* once it is in the registry, another thread could free the allocation */
};

static CUresult take_native(struct need *need)
{
    struct allocation_need *own = (struct allocation_need *)need;
    struct card *card = need->placing.card;

    heap_lock();
    bool within_cap = card_take(card, TIER_VRAM, need->bytes);
    heap_unlock();
    if (!within_cap)
        return CUDA_ERROR_OUT_OF_MEMORY;

    /* The driver may wait for the GPU here. */
    CUresult rc = own->request->native(own->request, &own->addr);

    heap_lock();
    own->allocation->addr = own->addr;
    if (rc == CUDA_SUCCESS)
        registry_add(own->allocation);
    else
        card_give(card, TIER_VRAM, need->bytes);
    heap_unlock();
    return rc;
}

static void own_whole(struct allocation *allocation, struct mapping *mapping)
{
    mapping->allocation = allocation;
    allocation->mapping = mapping;
    allocation->addr = mapping->addr;
}

static CUresult take_ours(struct need *need)
{
    struct allocation_need *own = (struct allocation_need *)need;
    struct allocation *allocation = own->allocation;
    bool small = slab_rounded(allocation->size) < GRANULE;

    if (!small || !slab_take(allocation)) {
        struct mapping *mapping;
        CUresult rc = place_mapping(&need->placing, &mapping);
        if (rc != CUDA_SUCCESS)
            return rc;
        if (small) {
            slab_create(mapping, allocation);
            (void)slab_take(allocation);
        } else {
            own_whole(allocation, mapping);
        }
    }
    registry_add(allocation);
    own->addr = allocation->addr;
    return CUDA_SUCCESS;
}

/* Under the heap lock. */
static struct need need_for(struct card *card, const struct request *request)
{
    size_t size = round_up(smaller(request->bytes, ADDRESS_LIMIT), GRANULE);
    /* Memory must start in our chunks if it is ever to move. But a pool packs tighter and reuses
     * memory faster than we can, which is worth more. */
    bool movable = request->bytes >= GRANULE && card_migrates(card) && !request->ordered;

    return (struct need){.placing = {.card = card, .shape = {.size = size, .prop = card->prop}},
                         .bytes = request->bytes,
                         .native_first = !movable,
                         .ordered = request->ordered,
                         .native = take_native,
                         .ours = take_ours};
}

static CUresult serve(struct need need, CUcontext context, const struct request *request,
                      CUdeviceptr *out)
{
    struct card *card = need.placing.card;

    /* Beyond the card and the whole budget nothing is worth trying, but the error is the driver's.
     */
    if (excess(request->bytes, card->total) > ledger_ram_limit()) {
        CUresult rc = request->native(request, out);
        if (rc == CUDA_ERROR_OUT_OF_MEMORY)
            ladder_refuse(&need);
        return rc;
    }

    struct allocation_need own = {need, request, allocate(sizeof *own.allocation), 0};
    *own.allocation = (struct allocation){
        .size = request->bytes, .card = card, .context = context, .pool = request->pool};
    CUresult rc = ladder_climb(&own.need);
    if (rc == CUDA_SUCCESS)
        *out = own.addr;
    else
        free(own.allocation);
    return rc;
}

static CUresult alloc_in_current(CUcontext context, struct request *request, CUdeviceptr *out)
{
    enum caller caller = request->ordered ? CALLER_OTHER : caller_identify();
    /* NCCL hands its buffers to peers and network cards in ways that we cannot follow. */
    if (caller == CALLER_NCCL)
        return WITH_ROOM(CURRENT_CARD, request->bytes, request->native(request, out));

    struct card *card = ready_card(contexts_current_device());
    if (!card)
        return request->native(request, out);
    deferred_collect(COLLECT_SURPLUS);

    heap_lock();
    bool foreign_pool = request->ordered && !pool_adopt(card, &request->pool);
    bool reused = request->ordered && !foreign_pool && deferred_reuse(context, request, out);
    struct need need = need_for(card, request);
    pytorch_call_begins(caller, card, request->bytes);
    heap_unlock();
    if (foreign_pool)
        return request->native(request, out);
    if (reused)
        return CUDA_SUCCESS;

    CUresult rc = serve(need, context, request, out);
    pytorch_request_ended(rc == CUDA_SUCCESS);
    if (rc == CUDA_SUCCESS && !request->ordered && heap_uses_ram)
        balance_at_wait();
    return rc;
}

CUresult heap_alloc(struct request request, CUdeviceptr *out)
{
    CUcontext context = request.ordered ? contexts_of_stream(request.stream) : contexts_current();
    struct context_scope scope = {0};

    /* Under capture a stream-ordered allocation is a node of the graph, which owns its memory. */
    if (!out || !request.bytes || !context || (request.ordered && capture_includes(request.stream)))
        return request.native(&request, out);

    CUresult rc = request.ordered ? contexts_enter(context, &scope) : CUDA_SUCCESS;
    if (rc != CUDA_SUCCESS)
        return rc;
    rc = alloc_in_current(context, &request, out);
    contexts_leave(&scope);
    return rc;
}

static CUdeviceptr try_placing(struct placing placing, enum reach reach, size_t bytes)
{
    struct card *card = placing.card;
    struct mapping *mapping;
    CUdeviceptr addr = 0;
    unsigned mode = capture_relax();

    heap_lock();
    placing.reach = reach;
    placing.shape.prop = card->prop;
    if (place_mapping(&placing, &mapping) == CUDA_SUCCESS) {
        struct allocation *allocation = allocate(sizeof *allocation);
        enum tier tier = mapping->block->chunks->backing.tier;

        *allocation = (struct allocation){
            .size = bytes, .card = card, .context = contexts_current(), .placed = true};
        own_whole(allocation, mapping);
        block_fix(mapping->block);
        card->placed[tier] += mapping->size;
        registry_add(allocation);
        if (tier == TIER_RAM)
            card_note_spill(card);
        addr = allocation->addr;
    }
    heap_unlock();
    capture_restore(mode);
    return addr;
}

CUdeviceptr heap_alloc_placed(size_t bytes, enum tier tier)
{
    struct placing placing = {.card = ready_card(contexts_current_device())};

    if (!placing.card || !bytes || bytes >= ADDRESS_LIMIT)
        return 0;
    placing.shape.size = round_up(bytes, GRANULE);
    placing.shape.barred[tier == TIER_RAM ? TIER_VRAM : TIER_RAM] = true;

    CUdeviceptr addr = try_placing(placing, tier == TIER_RAM ? REACH_RAM : REACH_VRAM, bytes);
    if (addr)
        return addr;
    if (tier == TIER_RAM)
        return try_placing(placing, REACH_PINNED, bytes);
    /* What eviction frees may only bring the reserve back to its size, hence the longer reach. */
    bool evicted = evict(placing.card, placing.shape.size, URGENCY_OPTIONAL, FOR_THIS_PROCESS);
    return evicted ? try_placing(placing, REACH_RESERVE, bytes) : 0;
}
