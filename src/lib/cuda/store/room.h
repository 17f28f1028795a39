/* room.h: how much VRAM a card has left for us. Every call needs the heap lock.
 *
 * The reserve is VRAM that we keep free, for the driver's own needs and for other programs. Where
 * we can evict, there is none until the card has overflowed, so that a job that fits has all of the
 * card. Where we cannot, it has to be kept from the start. */
#ifndef OVERSPILL_CUDA_STORE_ROOM_H
#define OVERSPILL_CUDA_STORE_ROOM_H

#include "lib/cuda/store/card.h"

/* Asks the driver, or estimates if the card has no context to ask in. */
size_t room_free_bytes(struct card *card);

/* Once the card has its first context of this process. */
void room_measure_context(struct card *card);

size_t room_reserve(const struct card *card);
size_t room_reserve_once_overflowed(const struct card *card);
/* The reserve that this process would keep if it had the card to itself. */
size_t room_own_reserve(const struct card *card);

/* What the program may still take, under --vram and leaving that much of a reserve. */
size_t room_leaving(struct card *card, size_t reserve);
bool room_fits(struct card *card, size_t bytes);

/* Whether the real allocator may have `bytes`. If so, they are taken off card->credit. */
bool room_for_native(struct card *card, size_t bytes);

/* The room that chunks may be moved into. The driver's own allocations cannot move, and we never
 * see them used. So as much as they took and gave back since the last plan is left to them. */
size_t room_for_moves(struct card *card);

/* A card that overflowed only because others were using it may have room for the job again. */
void room_reconsider_overflow(struct card *card);

/* What the card's pool holds but does not use. The driver would take it for a plain allocation. */
size_t room_idle_in_pool(const struct card *card);
void room_trim_pool(const struct card *card, size_t idle_to_keep);

/* Chunks that a layer above keeps for reuse, as the driver's pool does. */
struct room_cache {
    size_t (*idle_vram)(const struct card *card);
    bool (*release)(void);
};
void room_set_cache(const struct room_cache *kept);
size_t room_idle_in_cache(const struct card *card);
void room_release_cache(void);

/* At a plan: the pool keeps what it has needed since the last, and chunks may have the rest. */
void room_end_round(struct card *card);
uint64_t room_pool_attribute(CUmemoryPool pool, unsigned attribute);

#endif
