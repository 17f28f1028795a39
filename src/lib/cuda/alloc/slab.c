/* Small allocations that the real allocator has no room for share one granule, in equal slots. */
#include <stdlib.h>

#include "lib/cuda/store/internal.h"

#define SMALLEST_SLOT 512 /* the real allocator's alignment */

struct slab {
    LIST_ENTRY(slab) link;
    struct mapping *mapping;
    CUcontext context; /* pinned memory goes with its context */
    size_t slot_size, slots, used;
    size_t lowest_free;
    struct allocation *owners[];
};

/* Four sizes for each doubling, so that at most a fifth of a slot is wasted. */
static size_t slot_step(size_t bytes)
{
    size_t step = SMALLEST_SLOT;

    while (step * 8 < bytes)
        step *= 2;
    return step;
}

size_t slab_rounded(size_t bytes)
{
    return round_up(bytes, bytes > GRANULE / 2 ? GRANULE : slot_step(bytes));
}

static size_t class_of(size_t slot_size)
{
    size_t step = slot_step(slot_size);

    return 4 * (size_t)__builtin_ctzll(step / SMALLEST_SLOT) + slot_size / step;
}

static CUresult slab_create(struct card *card, CUcontext context, size_t slot_size,
                            struct slab **out)
{
    struct mapping *mapping;
    CUresult rc = place_mapping(card, GRANULE, &mapping);
    if (rc != CUDA_SUCCESS)
        return rc;

    size_t slots = GRANULE / slot_size;
    struct slab *slab = allocate(sizeof *slab + slots * sizeof *slab->owners);

    slab->mapping = mapping;
    slab->context = context;
    slab->slot_size = slot_size;
    slab->slots = slots;
    LIST_INSERT_HEAD(&card->slabs[class_of(slot_size)], slab, link);
    *out = mapping->slab = slab;
    return CUDA_SUCCESS;
}

CUresult slab_take(struct allocation *allocation)
{
    size_t slot_size = slab_rounded(allocation->size);
    struct slab *slab = LIST_FIRST(&allocation->card->slabs[class_of(slot_size)]);

    while (slab && slab->context != allocation->context)
        slab = LIST_NEXT(slab, link);
    if (!slab) {
        CUresult rc = slab_create(allocation->card, allocation->context, slot_size, &slab);
        if (rc != CUDA_SUCCESS)
            return rc;
    }
    while (slab->owners[slab->lowest_free])
        slab->lowest_free++;
    slab->owners[slab->lowest_free] = allocation;
    allocation->mapping = slab->mapping;
    allocation->addr = slab->mapping->addr + slab->lowest_free * slot_size;
    if (++slab->used == slab->slots)
        LIST_REMOVE(slab, link);
    return CUDA_SUCCESS;
}

void slab_give(struct allocation *allocation)
{
    struct slab *slab = allocation->mapping->slab;
    size_t slot = (allocation->addr - slab->mapping->addr) / slab->slot_size;

    if (slab->used-- == slab->slots)
        LIST_INSERT_HEAD(&allocation->card->slabs[class_of(slab->slot_size)], slab, link);
    slab->owners[slot] = NULL;
    slab->lowest_free = smaller(slab->lowest_free, slot);
    if (slab->used)
        return;
    LIST_REMOVE(slab, link);
    mapping_destroy(slab->mapping);
    free(slab);
}

struct allocation *slab_allocation_at(const struct mapping *mapping, CUdeviceptr addr)
{
    size_t slot = (addr - mapping->addr) / mapping->slab->slot_size;

    return slot < mapping->slab->slots ? mapping->slab->owners[slot] : NULL;
}
