#include "lib/cuda/hooks/layer.h"

#include "lib/cuda/alloc/alloc.h"
#include "lib/cuda/alloc/free.h"
#include "lib/cuda/alloc/ready.h"
#include "lib/cuda/hooks/entry.h"
#include "lib/cuda/move/traffic.h"
#include "lib/cuda/store/range.h"
#include "lib/cuda/store/room.h"

static bool is_running(void)
{
    return entry_life == LIFE_RUNNING;
}

bool overspill_has_spilled(void)
{
    return is_running() && heap_uses_ram;
}

uint64_t overspill_place(size_t bytes, bool in_ram)
{
    return is_running() ? heap_alloc_placed(bytes, in_ram ? TIER_RAM : TIER_VRAM) : 0;
}

void overspill_release(uint64_t address)
{
    if (is_running())
        (void)heap_free(address);
}

size_t overspill_spilled_bytes(uint64_t address, size_t bytes)
{
    return is_running() ? range_spilled_bytes(address, bytes) : 0;
}

/* It also starts the next period. What is placed is fixed, and so is never counted. */
static size_t idle_bytes(struct card *card)
{
    const struct block *block;
    size_t bytes = 0;

    LIST_FOREACH (block, &card->blocks, link) {
        EACH_CHUNK (chunk, block) {
            bool needs_no_vram = chunk->backing.tier == TIER_RAM
                                     ? !chunk->fixed
                                     : card_migrates(card) && chunk_is_movable(chunk);

            bytes += !chunk->touched && needs_no_vram ? chunk->backing.size : 0;
            chunk->touched = false;
        }
    }
    return bytes;
}

/* The current card, if it can spill and the policy is at least `least`. */
static struct card *spilling_card(enum policy least)
{
    struct card *card = is_running() ? ready_card(contexts_current_device()) : NULL;

    return card && card->host_backing != HOST_NONE && heap_settings.policy >= least ? card : NULL;
}

/* The VRAM that ordinary memory can have while `reserve` is kept free. */
static size_t capacity(struct card *card, size_t reserve)
{
    size_t held = card->bytes[TIER_VRAM] - card->placed[TIER_VRAM];
    size_t most = held + smaller(ledger_vram_room(card->ledger), card->total);
    size_t physical = held + room_free_bytes(card) + room_idle_in_pool(card);

    return smaller(excess(physical, reserve), most);
}

bool overspill_room(struct overspill_room *out)
{
    struct card *card = spilling_card(POLICY_OVERLAP);

    if (!card)
        return false;

    heap_lock();
    out->capacity = capacity(card, room_reserve(card));
    out->ram = ledger_ram_room();
    heap_unlock();
    return true;
}

bool overspill_survey(struct overspill_survey *out)
{
    static bool was_watched[MAX_CARDS];
    struct card *card = spilling_card(POLICY_AUTO);

    if (!card)
        return false;

    heap_lock();
    size_t idle = idle_bytes(card);

    out->capacity = capacity(card, room_reserve(card));
    out->reserve = excess(out->capacity, capacity(card, room_reserve_once_overflowed(card)));
    out->peak = card->period_peak;
    out->idle = was_watched[card->device] && traffic_matters() ? idle : 0;
    was_watched[card->device] = traffic_matters();
    card->period_peak = card_demand(card) - card->placed[TIER_VRAM] - card->placed[TIER_RAM];
    heap_unlock();
    return true;
}
