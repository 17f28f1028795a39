#include "heap/pool.h"

#include "heap/capture.h"
#include "heap/freed.h"

/* The plain pools that the program made, each with its card. */
static struct map created;

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *props)
{
    CUresult rc = cu.cuMemPoolCreate(out, props);

    if (rc == CUDA_SUCCESS && props->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
        props->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !props->handleTypes &&
        !props->maxSize && !props->usage) {
        heap_lock();
        need_put(&created, (uintptr_t)*out, card_of(props->location.id));
        heap_unlock();
    }
    return rc;
}

CUresult pool_destroy(CUmemoryPool pool)
{
    heap_lock();
    CUresult rc = cu.cuMemPoolDestroy(pool);
    struct card *card = rc == CUDA_SUCCESS ? map_remove(&created, (uintptr_t)pool) : NULL;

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
    int count = 0;

    if (!card)
        (void)DRIVER_INSIST(cu.cuDeviceGetCount(&count));
    for (CUdevice device = 0; device < count; device++) {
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
