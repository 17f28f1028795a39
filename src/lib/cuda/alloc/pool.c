#include "lib/cuda/alloc/pool.h"

#include <stdlib.h>

#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"

/* The plain pools that the program made, each with its card. */
static struct map created;

/* What we add to a pool's figures, by pool. */
struct share {
    uint64_t bytes;
    uint64_t used_high, reserved_high; /* of the pool and us together */
};
static struct map shares;

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *props)
{
    CUresult rc = cu.cuMemPoolCreate(out, props);

    if (rc == CUDA_SUCCESS && props->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
        props->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !props->handleTypes &&
        !props->maxSize && !props->usage) {
        heap_lock();
        map_put(&created, (uintptr_t)*out, card_of(props->location.id));
        heap_unlock();
    }
    return rc;
}

CUresult pool_destroy(CUmemoryPool pool)
{
    heap_lock();
    CUresult rc = cu.cuMemPoolDestroy(pool);
    struct card *card = rc == CUDA_SUCCESS ? map_remove(&created, (uintptr_t)pool) : NULL;

    if (card)
        free(map_remove(&shares, (uintptr_t)pool));
    if (card && card->pool == pool)
        card->pool = NULL;
    heap_unlock();
    freed_collect(COLLECT_IDLE);
    return rc;
}

CUresult pool_trim(CUmemoryPool pool, size_t keep)
{
    freed_collect(COLLECT_IDLE);
    return cu.cuMemPoolTrimTo(pool, keep);
}

struct card *pool_card(CUmemoryPool pool)
{
    struct card *card = map_get(&created, (uintptr_t)pool);

    for (CUdevice device = 0; !card && device < contexts_device_count(); device++) {
        CUmemoryPool standard;
        if (DRIVER_INSIST(cu.cuDeviceGetDefaultMemPool(&standard, device)) == CUDA_SUCCESS &&
            standard == pool)
            return card_of(device);
    }
    return card;
}

bool pool_adopt(struct card *card, CUmemoryPool *pool)
{
    if (!*pool)
        (void)DRIVER_INSIST(cu.cuDeviceGetMemPool(pool, card->device));
    if (!*pool || (*pool != card->pool && pool_card(*pool) != card))
        return false;
    card->pool = *pool;
    return true;
}

static uint64_t attribute(CUmemoryPool pool, unsigned which)
{
    uint64_t value = 0;
    unsigned mode = capture_relax();

    (void)cu.cuMemPoolGetAttribute(pool, which, &value);
    capture_restore(mode);
    return value;
}

bool pool_keeps_memory(CUmemoryPool pool)
{
    /* Only a card's pool in use is sure not to have been destroyed. */
    for (CUdevice device = 0; pool && device < MAX_CARDS; device++)
        if (card_if_used(device) && card_if_used(device)->pool == pool)
            return attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) != 0;
    return false;
}

size_t pool_idle_bytes(CUmemoryPool pool)
{
    return excess(attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
                  attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}

void pool_release_idle(const struct card *card)
{
    if (card->pool && !capture_any() && pool_idle_bytes(card->pool) >= CHUNK_BYTES)
        (void)cu.cuMemPoolTrimTo(card->pool, 0);
}

static void raise_to(uint64_t *high, uint64_t value)
{
    *high = larger(*high, value);
}

void pool_count(const struct allocation *allocation, bool live)
{
    CUmemoryPool pool = allocation->pool;
    struct share *share = map_get(&shares, (uintptr_t)pool);
    size_t ours = allocation->mapping ? allocation->size : 0;

    if (!share && pool && ours && live)
        map_put(&shares, (uintptr_t)pool, share = allocate(sizeof *share));
    if (!share)
        return;
    share->bytes = live ? share->bytes + ours : excess(share->bytes, ours);
    if (live && share->bytes) {
        raise_to(&share->used_high,
                 share->bytes + attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
        raise_to(&share->reserved_high,
                 share->bytes + attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    }
}

/* Null for an attribute that is no high-water mark. */
static uint64_t *high_of(struct share *share, unsigned which)
{
    if (which == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        return &share->used_high;
    return which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ? &share->reserved_high : NULL;
}

CUresult pool_get_attribute(CUmemoryPool pool, unsigned which, void *out)
{
    CUresult rc = cu.cuMemPoolGetAttribute(pool, which, out);

    heap_lock();
    struct share *share = rc == CUDA_SUCCESS ? map_get(&shares, (uintptr_t)pool) : NULL;
    if (share && high_of(share, which))
        raise_to(out, *high_of(share, which));
    if (share && (which == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ||
                  which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT))
        *(uint64_t *)out += share->bytes;
    heap_unlock();
    return rc;
}

CUresult pool_set_attribute(CUmemoryPool pool, unsigned which, void *value)
{
    CUresult rc = cu.cuMemPoolSetAttribute(pool, which, value);

    heap_lock();
    struct share *share = rc == CUDA_SUCCESS ? map_get(&shares, (uintptr_t)pool) : NULL;
    /* A mark can only be reset. */
    if (share && high_of(share, which))
        *high_of(share, which) = 0;
    heap_unlock();
    return rc;
}
