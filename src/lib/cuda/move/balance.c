#include "lib/cuda/move/balance.h"

#include <stdlib.h>

#include "lib/cuda/move/heat.h"
#include "lib/cuda/move/migrate.h"
#include "lib/cuda/move/traffic.h"
#include "lib/cuda/sync/capture.h"

/* Asking the driver how much is free is slow, so most waits skip it. */
enum { WAITS_BETWEEN_LOOKS = 64 };

/* A card's chunks as the policy sees them, with space for its answer. */
struct census {
    struct policy_chunk *chunks;
    uint32_t *moves;
    size_t count;
};

/* A planned move. It names an address, since the chunk may be freed while the GPU drains. */
struct move {
    CUdeviceptr addr;
    enum tier from;
};

static struct last_look {
    size_t demand;
    unsigned waits;
} last_looks[MAX_CARDS];

static struct census take_census(struct card *card)
{
    struct census census = {0};
    struct block *block;
    size_t count = 1, ram_room = ledger_ram_room();

    LIST_FOREACH (block, &card->blocks, link)
        count += block->count;
    census.chunks = allocate(count * sizeof *census.chunks);
    census.moves = allocate(count * sizeof *census.moves);
    LIST_FOREACH (block, &card->blocks, link) {
        for (struct chunk *chunk = block->chunks; chunk < block->chunks + block->count; chunk++) {
            struct policy_chunk *described = &census.chunks[census.count++];

            *described = traffic_describe(chunk);
            described->pinned = !card_migrates(card) || !chunk_is_movable(chunk) ||
                                (!described->spilled && chunk->size > ram_room);
        }
    }
    return census;
}

static struct chunk *nth_move(const struct census *census, size_t nth)
{
    return census->chunks[census->moves[nth]].owner;
}

static void free_census(struct census *census)
{
    free(census->chunks);
    free(census->moves);
}

/* Between migrate_begin and migrate_end. */
static bool evict(struct card *card, size_t bytes)
{
    struct census census = take_census(card);
    size_t count = policy_evict(census.chunks, census.count, bytes, census.moves);
    bool any = false;

    for (size_t i = 0; i < count; i++)
        any |= migrate_chunk(nth_move(&census, i)) == CUDA_SUCCESS;
    free_census(&census);
    return any;
}

bool balance_evict(struct card *card, size_t bytes)
{
    if (!migrate_begin(card, PATIENCE_NEEDED))
        return false;

    bool any = evict(card, bytes);
    migrate_end();
    return any;
}

static size_t reserve_missing(struct card *card)
{
    size_t missing = excess(card_reserve(card), card_free(card));

    return missing >= CHUNK_BYTES && card->block_vram && ledger_ram_fits(CHUNK_BYTES) ? missing : 0;
}

static bool should_look(struct card *card, bool round_over)
{
    struct last_look *last = &last_looks[card->device];
    size_t demand = card->bytes[TIER_VRAM] + card->bytes[TIER_RAM];
    bool grew = demand > last->demand;

    last->demand = demand;
    return card_migrates(card) && (round_over || grew || ++last->waits % WAITS_BETWEEN_LOOKS == 0);
}

static void restore_reserve(struct card *card)
{
    if (!migrate_begin(card, PATIENCE_OPTIONAL))
        return;
    /* Another thread may have seen to it while the GPU drained. */
    (void)evict(card, reserve_missing(card));
    migrate_end();
}

/* Closes the round. The caller frees *moves. */
static size_t plan(struct card *card, struct move **moves)
{
    struct census census = take_census(card);
    size_t count = policy_plan(traffic_policy(card), census.chunks, census.count,
                               card_migrates(card) ? card_room_for_plan(card) : 0, census.moves);

    *moves = allocate((count + 1) * sizeof **moves);
    for (size_t i = 0; i < count; i++)
        (*moves)[i] =
            (struct move){chunk_address(nth_move(&census, i)), nth_move(&census, i)->tier};
    free_census(&census);
    return count;
}

static bool make_move(const struct card *card, struct move move)
{
    struct mapping *mapping = mapping_at(move.addr);
    CUdeviceptr end;
    struct chunk *chunk = mapping ? mapping_chunk(mapping, move.addr, &end) : NULL;

    return chunk && chunk->block->card == card && chunk->tier == move.from &&
           chunk_is_movable(chunk) && migrate_chunk(chunk) == CUDA_SUCCESS;
}

/* Each move counts on the room that those before it made, so the first failure ends the plan. */
static void carry_out(struct card *card, const struct move *moves, size_t count)
{
    size_t done = 0;

    if (migrate_begin(card, PATIENCE_OPTIONAL)) {
        while (done < count && make_move(card, moves[done]))
            done++;
        migrate_end();
    }
    if (done < count) {
        heap_lock();
        policy_cancel(traffic_policy(card));
        heap_unlock();
    }
}

static void balance_card(CUdevice device, bool waiting)
{
    struct move *moves = NULL;

    heap_lock();
    struct card *card = card_if_used(device);
    bool round_over = policy_due(traffic_policy(card), waiting);
    bool short_of_reserve = should_look(card, round_over) && reserve_missing(card);
    size_t count = round_over ? plan(card, &moves) : 0;
    traffic_publish(card);
    if (card->can_migrate && card->overflowed)
        migrate_report_end(card);
    heap_unlock();

    if (short_of_reserve)
        restore_reserve(card);
    if (count)
        carry_out(card, moves, count);
    free(moves);
}

static void balance(bool waiting)
{
    /* A staged cuBLAS call relies on its operands staying where they are until it ends. */
    if (heat_is_muted() || capture_any())
        return;
    heap_lock();
    card_set cards = traffic_cards();
    traffic_overdue = false;
    heap_unlock();
    for (; cards; cards &= cards - 1)
        balance_card(__builtin_ctz(cards), waiting);
}

void balance_at_wait(void)
{
    balance(true);
}

void balance_at_launch(void)
{
    if (atomic_load_explicit(&traffic_overdue, memory_order_relaxed))
        balance(false);
}
