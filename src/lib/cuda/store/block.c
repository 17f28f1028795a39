/* Blocks: rows of chunks, each with a backing in one tier. */
#include <stdlib.h>

#include "lib/cuda/move/heat.h"
#include "lib/cuda/store/internal.h"

struct block *block_new(struct card *card, size_t size, size_t chunk_size)
{
    size_t count = round_up(size, chunk_size) / chunk_size;
    struct block *block = allocate(sizeof *block + count * sizeof *block->chunks);

    block->card = card;
    block->id = heap_new_id();
    block->size = size;
    block->chunk_size = chunk_size;
    block->count = count;
    for (size_t i = 0; i < count; i++) {
        block->chunks[i].block = block;
        block->chunks[i].size = smaller(chunk_size, size - i * chunk_size);
    }
    return block;
}

/* Frees a block whose first `backed` chunks have a backing. */
static void block_free(struct block *block, size_t backed)
{
    for (struct chunk *chunk = block->chunks; chunk < block->chunks + backed; chunk++) {
        if (block->imported) {
            (void)DRIVER_INSIST(cu.cuMemRelease(chunk->handle));
        } else if (block->spillway == SPILLWAY_PINNED) {
            if (block->pinned_host)
                (void)DRIVER_INSIST(cu.cuMemFreeHost(block->pinned_host));
            card_give(block->card, TIER_RAM, chunk->size);
        } else {
            backing_release(block->card, chunk->tier, chunk->size, chunk->handle);
        }
    }
    free(block);
}

static CUresult back_chunk(struct chunk *chunk, bool try_vram, bool may_spill)
{
    struct block *block = chunk->block;
    CUresult rc = CUDA_ERROR_OUT_OF_MEMORY;

    if (try_vram)
        rc = backing_create(block, TIER_VRAM, chunk->size, &chunk->handle);
    if (rc != CUDA_ERROR_OUT_OF_MEMORY || !may_spill)
        return rc;

    chunk->tier = TIER_RAM;
    if (block->spillway == SPILLWAY_PINNED)
        return backing_create_pinned(block->card, chunk->size, &block->pinned_host);
    return backing_create(block, TIER_RAM, chunk->size, &chunk->handle);
}

CUresult block_create(struct card *card, const struct block_shape *shape, size_t vram_bytes,
                      bool may_spill, struct block **out)
{
    bool pinned = may_spill && card->spillway == SPILLWAY_PINNED;
    struct block *block =
        block_new(card, shape->size, shape->whole || pinned ? shape->size : CHUNK_BYTES);

    block->prop = shape->prop;
    block->spillway = pinned ? SPILLWAY_PINNED : SPILLWAY_VMM;
    for (size_t i = 0; i < block->count; i++) {
        struct chunk *chunk = &block->chunks[i];
        CUresult rc = back_chunk(chunk, !pinned && chunk->size <= vram_bytes, may_spill);

        if (rc != CUDA_SUCCESS) {
            block_free(block, i);
            return rc;
        }
        vram_bytes = chunk->tier == TIER_VRAM ? vram_bytes - chunk->size : 0;
    }
    LIST_INSERT_HEAD(&card->blocks, block, link);
    heat_block_created(block);
    *out = block;
    return CUDA_SUCCESS;
}

void block_collect(struct block *block)
{
    if (block->references || !LIST_EMPTY(&block->mappings))
        return;
    if (!block->imported)
        heat_block_freed(block);
    if (block->link.le_prev)
        LIST_REMOVE(block, link);
    block_free(block, block->count);
}

void block_pin(struct block *block)
{
    for (size_t i = 0; i < block->count; i++)
        block->chunks[i].pinned = true;
}

bool chunk_is_movable(const struct chunk *chunk)
{
    const struct block *block = chunk->block;

    /* A block that was ever mapped twice or in part is pinned, so one mapping shows all of it. */
    return !chunk->pinned && !block->imported && block->spillway == SPILLWAY_VMM &&
           !LIST_EMPTY(&block->mappings);
}

CUdeviceptr chunk_address(const struct chunk *chunk)
{
    const struct block *block = chunk->block;

    return LIST_FIRST(&block->mappings)->addr + (size_t)(chunk - block->chunks) * block->chunk_size;
}
