#include "heap/balance.h"

#include "heap/migrate.h"

bool balance_evict(struct card *card, size_t bytes)
{
    struct block *block;
    size_t moved = 0;

    if (!migrate_begin(card, PATIENCE_NEEDED))
        return false;
    LIST_FOREACH (block, &card->blocks, link) {
        for (struct chunk *chunk = block->chunks;
             moved < bytes && chunk < block->chunks + block->count; chunk++)
            if (chunk->tier == TIER_VRAM && chunk_is_movable(chunk) &&
                migrate_chunk(chunk) == CUDA_SUCCESS)
                moved += chunk->size;
    }
    migrate_end();
    return moved != 0;
}

void balance_at_wait(void)
{
    heap_lock();
    struct card *card = card_current();
    size_t missing = card && card_migrates(card) ? excess(card_reserve(card), card_free(card)) : 0;
    heap_unlock();

    if (missing >= CHUNK_BYTES)
        (void)balance_evict(card, missing);
}

void balance_at_launch(void)
{
}
