/* The register of live allocations, native ones included. */
#include <stdlib.h>

#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/store/internal.h"

static struct map by_address;

void allocation_register(struct allocation *allocation)
{
    /* The driver gave this address again, so it freed the first in a way that we do not see. */
    struct allocation *stale = allocation_take(allocation->addr);

    if (stale)
        allocation_destroy(stale);
    map_put(&by_address, allocation->addr, allocation);
    pool_count(allocation, true);
}

struct allocation *allocation_starting(CUdeviceptr addr)
{
    return map_get(&by_address, addr);
}

struct allocation *allocation_take(CUdeviceptr addr)
{
    struct allocation *allocation = map_remove(&by_address, addr);

    if (allocation)
        pool_count(allocation, false);
    return allocation;
}

struct allocation *allocation_in(const struct mapping *mapping, CUdeviceptr addr)
{
    struct allocation *found =
        mapping->slab ? slab_allocation_at(mapping, addr) : mapping->allocation;
    return found && !found->freed && addr - found->addr < found->size ? found : NULL;
}

struct allocation *allocation_at(CUdeviceptr addr)
{
    struct mapping *mapping = mapping_at(addr);

    return mapping ? allocation_in(mapping, addr) : NULL;
}

void allocation_destroy(struct allocation *allocation)
{
    if (!allocation->mapping) {
        card_give(allocation->card, TIER_VRAM, allocation->size);
        allocation->card->credit += allocation->size;
    } else if (allocation->mapping->slab) {
        slab_give(allocation);
    } else {
        mapping_destroy(allocation->mapping);
    }
    free(allocation);
}

bool allocation_ends_with(struct allocation *allocation, CUcontext context)
{
    struct block *block = allocation->mapping ? allocation->mapping->block : NULL;

    if (allocation->context != context)
        return false;
    if (block && block->spillway == SPILLWAY_PINNED) {
        block->pinned_host = NULL;
        return true;
    }
    return !allocation->pool || allocation->freed;
}

void allocation_sweep(CUcontext context)
{
    for (size_t i = 0; i < by_address.capacity;) {
        struct allocation *allocation = by_address.slots[i].value;

        if (allocation && allocation_ends_with(allocation, context))
            allocation_destroy(allocation_take(allocation->addr));
        else
            i++;
    }
}
