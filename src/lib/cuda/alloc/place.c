/* Where a new block goes: VRAM if it fits, else partly or wholly to host RAM, else nowhere. */
#include "base/say.h"
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/alloc/refuse.h"
#include "lib/cuda/move/balance.h"
#include "lib/cuda/store/internal.h"

static CUresult place_in_vram(struct card *card, const struct block_shape *shape,
                              struct block **out)
{
    if (!card->has_vmm)
        return CUDA_ERROR_OUT_OF_MEMORY;

    bool fits = card_fits(card, shape->size);
    /* The driver would take a pool's idle memory for a plain allocation, so we must too. */
    if (!fits && card->pool) {
        pool_release_idle(card);
        fits = card_fits(card, shape->size);
    }
    return fits ? block_create(card, shape, shape->size, false, out) : CUDA_ERROR_OUT_OF_MEMORY;
}

/* How much of a block that does not fit goes to VRAM. */
static size_t vram_share(struct card *card, const struct block_shape *shape)
{
    if (shape->whole || card->spillway != SPILLWAY_VMM || shape->size <= CHUNK_BYTES)
        return 0;
    return smaller(card_room_once_overflowed(card), shape->size - 1) / CHUNK_BYTES * CHUNK_BYTES;
}

static bool can_spill(const struct card *card, const struct block_shape *shape)
{
    return card->spillway == SPILLWAY_VMM ||
           (card->spillway == SPILLWAY_PINNED && !shape->mappable);
}

CUresult place_block(struct card *card, const struct block_shape *shape, struct block **out)
{
    CUresult rc = place_in_vram(card, shape, out);
    if (rc != CUDA_ERROR_OUT_OF_MEMORY)
        return rc;

    size_t vram = vram_share(card, shape);
    size_t ram = shape->size - vram;
    bool possible = can_spill(card, shape) && ledger_ram_fits(ram);

    if (refuse_first(card, shape->size, possible))
        return rc;
    if (possible)
        rc = block_create(card, shape, vram, true, out);
    if (rc == CUDA_SUCCESS) {
        card_note_spill(card);
        return rc;
    }
    /* With nowhere to spill, the reserve must not kill a job that would have run without us. */
    if (rc == CUDA_ERROR_OUT_OF_MEMORY && card->has_vmm && !card->overflowed &&
        shape->size <= smaller(card_free(card), ledger_vram_room(card->ledger)))
        rc = block_create(card, shape, shape->size, false, out);
    card->shortfall = can_spill(card, shape) || card->spillway == SPILLWAY_NONE ? ram : 0;
    return rc;
}

CUresult place_mapping(struct card *card, size_t size, struct mapping **out)
{
    struct block *block;
    CUresult rc =
        place_block(card, &(struct block_shape){.size = size, .prop = card->prop}, &block);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = mapping_create(block, card_sharers(card), out);
    if (rc == CUDA_ERROR_OUT_OF_MEMORY) {
        /* Page tables live in VRAM, even those of host memory. */
        block->references++;
        heap_unlock();
        bool evicted = balance_evict(card, CHUNK_BYTES);
        heap_lock();
        block->references--;
        if (evicted)
            rc = mapping_create(block, card_sharers(card), out);
    }
    block_collect(block);
    return rc;
}

void place_report(struct card *card, size_t bytes)
{
    if (refuse_pending())
        return;
    if (card->spillway == SPILLWAY_PINNED && !card->shortfall)
        say("this job manages GPU memory in a way that this driver cannot spill. With PyTorch, "
            "take expandable_segments out of PYTORCH_CUDA_ALLOC_CONF; or update the driver.");
    if (card->spillway == SPILLWAY_NONE && card->limitation && ledger_first(LEDGER_STEPPED_DOWN))
        say("%s", card->limitation);
    ledger_out_of_memory(card->ledger, bytes, card->shortfall);
}
