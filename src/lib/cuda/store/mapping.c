/* Mappings, and the index that finds one from any address in constant time. */
#include <stdlib.h>

#include "lib/cuda/store/internal.h"

enum { LEAF_GRANULES = 1 << 12 };

/* No mapping is shorter than a granule, but pinned memory is not aligned to one, so two can meet
 * inside it. */
struct granule {
    struct mapping *mappings[2];
};

static struct granule *leaves[ADDRESS_LIMIT / GRANULE / LEAF_GRANULES];

static void index_replace(const struct mapping *range, struct mapping *old, struct mapping *new)
{
    for (size_t n = range->addr / GRANULE; n * GRANULE < range->addr + range->size; n++) {
        struct granule **leaf = &leaves[n / LEAF_GRANULES];
        if (!*leaf)
            *leaf = allocate(LEAF_GRANULES * sizeof **leaf);

        struct mapping **slots = (*leaf)[n % LEAF_GRANULES].mappings;
        slots[slots[0] != old] = new;
    }
}

struct mapping *mapping_at(CUdeviceptr addr)
{
    struct granule *leaf = addr < ADDRESS_LIMIT ? leaves[addr / GRANULE / LEAF_GRANULES] : NULL;

    for (int i = 0; leaf && i < 2; i++) {
        struct mapping *mapping = leaf[addr / GRANULE % LEAF_GRANULES].mappings[i];
        if (mapping && addr - mapping->addr < mapping->size)
            return mapping;
    }
    return NULL;
}

struct chunk *mapping_chunk(const struct mapping *mapping, CUdeviceptr addr, CUdeviceptr *end)
{
    struct block *block = mapping->block;
    size_t index = (addr - mapping->addr) / block->chunk_size;

    *end = mapping->addr + smaller((index + 1) * block->chunk_size, mapping->size);
    return &block->chunks[index];
}

size_t mapping_run(CUdeviceptr addr, size_t bytes, enum tier *tier)
{
    CUdeviceptr at = addr;

    *tier = TIER_VRAM;
    while (at - addr < bytes) {
        struct mapping *mapping = mapping_at(at);
        CUdeviceptr end = round_up(at + 1, GRANULE);
        enum tier here = mapping ? mapping_chunk(mapping, at, &end)->tier : TIER_VRAM;

        if (at >= ADDRESS_LIMIT || bytes >= ADDRESS_LIMIT)
            break;
        if (at != addr && here != *tier)
            return at - addr;
        *tier = here;
        at = end;
    }
    return bytes;
}

static struct mapping *record(struct block *block, CUdeviceptr addr, size_t size)
{
    struct mapping *mapping = allocate(sizeof *mapping);

    *mapping = (struct mapping){.block = block, .addr = addr, .size = size};
    if (size < block->size || !LIST_EMPTY(&block->mappings))
        block_pin(block);
    LIST_INSERT_HEAD(&block->mappings, mapping, link);
    index_replace(mapping, NULL, mapping);
    return mapping;
}

static CUresult map_chunks(const struct block *block, CUdeviceptr addr, size_t size)
{
    const struct chunk *chunk = block->chunks;

    if (addr >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - addr)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t done = 0; done < size; done += block->chunk_size, chunk++) {
        CUresult rc =
            cu.cuMemMap(addr + done, smaller(chunk->size, size - done), 0, chunk->handle, 0);
        if (rc != CUDA_SUCCESS) {
            if (done)
                (void)DRIVER_INSIST(cu.cuMemUnmap(addr, done));
            return rc;
        }
    }
    return CUDA_SUCCESS;
}

CUresult mapping_create_at(struct block *block, CUdeviceptr addr, size_t size, struct mapping **out)
{
    CUresult rc = map_chunks(block, addr, size);

    if (rc == CUDA_SUCCESS) {
        *out = record(block, addr, size);
        (*out)->programs = true;
    }
    return rc;
}

static CUresult reserve_and_map(const struct block *block, card_set cards, CUdeviceptr *addr)
{
    CUresult rc = cu.cuMemAddressReserve(addr, block->size, GRANULE, 0, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = map_chunks(block, *addr, block->size);
    if (rc != CUDA_SUCCESS)
        goto free_address;
    rc = backing_grant(*addr, block->size, cards, cards, cards);
    if (rc == CUDA_SUCCESS)
        return rc;

    (void)DRIVER_INSIST(cu.cuMemUnmap(*addr, block->size));
free_address:
    (void)DRIVER_INSIST(cu.cuMemAddressFree(*addr, block->size));
    return rc;
}

CUresult mapping_create(struct block *block, card_set cards, struct mapping **out)
{
    CUdeviceptr addr;
    CUresult rc = block->spillway == SPILLWAY_PINNED
                      ? cu.cuMemHostGetDevicePointer_v2(&addr, block->pinned_host, 0)
                      : reserve_and_map(block, cards, &addr);

    if (rc == CUDA_SUCCESS) {
        *out = record(block, addr, block->size);
        mapping_note_access(*out, cards, cards);
    }
    return rc;
}

void mapping_note_access(struct mapping *mapping, card_set readers, card_set writers)
{
    mapping->readers = readers;
    mapping->writers = writers;
    mapping->visitors |= readers;
}

void mapping_destroy(struct mapping *mapping)
{
    struct block *block = mapping->block;

    if (!mapping->programs && block->spillway != SPILLWAY_PINNED) {
        (void)DRIVER_INSIST(cu.cuMemUnmap(mapping->addr, mapping->size));
        (void)DRIVER_INSIST(cu.cuMemAddressFree(mapping->addr, mapping->size));
    }
    index_replace(mapping, mapping, NULL);
    LIST_REMOVE(mapping, link);
    free(mapping);
    block_collect(block);
}
