#include "heap/traffic.h"

/* The ledger's counters are shared with other processes, so they are updated in batches. */
#define PUBLISH_BYTES GIB

atomic_bool traffic_overdue;

static struct account {
    struct policy_state policy;
    uint64_t unpublished[TIERS];
} accounts[MAX_CARDS];
static card_set cards;

/* An address, with the chunk that it lies in. */
struct spot {
    struct mapping *mapping;
    struct chunk *chunk;
    CUdeviceptr start, end; /* of the chunk */
};

card_set traffic_cards(void)
{
    return cards;
}

bool traffic_matters(void)
{
    for (card_set left = cards; left; left &= left - 1)
        if (card_if_used(__builtin_ctz(left))->bytes[TIER_HOST])
            return true;
    return false;
}

struct policy_state *traffic_policy(const struct card *card)
{
    return &accounts[card->device].policy;
}

struct policy_chunk traffic_describe(struct chunk *chunk)
{
    return (struct policy_chunk){.heat = &chunk->heat,
                                 .owner = chunk,
                                 .size = chunk->size,
                                 .spilled = chunk->tier == TIER_HOST};
}

void traffic_publish(const struct card *card)
{
    uint64_t *bytes = accounts[card->device].unpublished;

    if (!bytes[TIER_VRAM] && !bytes[TIER_HOST])
        return;
    ledger_count(card->ledger, LEDGER_TRAFFIC_BYTES, bytes[TIER_VRAM] + bytes[TIER_HOST]);
    ledger_count(card->ledger, LEDGER_LINK_TRAFFIC_BYTES, bytes[TIER_HOST]);
    bytes[TIER_VRAM] = bytes[TIER_HOST] = 0;
}

static bool locate(CUdeviceptr addr, struct spot *spot)
{
    spot->mapping = mapping_at(addr);
    if (!spot->mapping || spot->mapping->block->imported)
        return false;

    const struct block *block = spot->mapping->block;
    spot->chunk = mapping_chunk(spot->mapping, addr, &spot->end);
    spot->start = spot->mapping->addr + (size_t)(spot->chunk - block->chunks) * block->chunk_size;
    return true;
}

static void charge(struct chunk *chunk, uint64_t bytes, unsigned crossings)
{
    const struct card *card = chunk->block->card;
    struct account *account = &accounts[card->device];
    struct policy_chunk described = traffic_describe(chunk);

    policy_touch(&account->policy, &described, bytes * crossings);
    /* In VRAM, the GPU's caches absorb the rereads. */
    account->unpublished[chunk->tier] += described.spilled ? bytes * crossings : bytes;
    if (account->unpublished[chunk->tier] >= PUBLISH_BYTES) {
        traffic_publish(card);
        if (policy_due(&account->policy, false))
            traffic_overdue = true;
    }
}

static void mark_start(CUdeviceptr addr)
{
    struct spot spot;

    if (locate(addr, &spot))
        policy_starts_mark(&spot.chunk->heat.starts, spot.chunk->size, addr - spot.start);
}

void traffic_range(CUdeviceptr addr, size_t bytes, unsigned crossings)
{
    struct spot spot;

    for (CUdeviceptr at = addr; at - addr < bytes && locate(at, &spot); at = spot.end) {
        size_t part = smaller(spot.end - at, bytes - (at - addr));

        policy_starts_clear(&spot.chunk->heat.starts, spot.chunk->size, at - spot.start,
                            at - spot.start + part);
        charge(spot.chunk, part, crossings);
    }
    mark_start(addr);
}

static void charge_buffer(CUdeviceptr addr, unsigned crossings)
{
    struct spot spot;

    for (CUdeviceptr at = addr; locate(at, &spot); at = spot.end) {
        const struct policy_starts *starts = &spot.chunk->heat.starts;
        size_t size = spot.chunk->size;
        size_t stop = at == addr ? policy_starts_after(starts, size, at - spot.start)
                                 : policy_starts_first(starts, size);

        charge(spot.chunk, smaller(spot.start + stop, spot.end) - at, crossings);
        /* A buffer can span the program's own mappings, but never two allocations. */
        bool last = spot.end == spot.mapping->addr + spot.mapping->size && !spot.mapping->programs;
        if (stop < size || last)
            break;
    }
}

void traffic_buffers(const CUdeviceptr *pointers, size_t count, unsigned crossings)
{
    for (size_t i = 0; i < count; i++)
        mark_start(pointers[i]);
    for (size_t i = 0; i < count; i++)
        charge_buffer(pointers[i], crossings);
}

static void report_chunks(struct block *block,
                          void (*report)(struct policy_state *, const struct policy_chunk *))
{
    for (size_t i = 0; i < block->count; i++) {
        struct policy_chunk described = traffic_describe(&block->chunks[i]);
        report(traffic_policy(block->card), &described);
    }
}

void traffic_block_created(struct block *block)
{
    cards |= card_bit(block->card->device);
    report_chunks(block, policy_born);
}

void traffic_block_freed(struct block *block)
{
    report_chunks(block, policy_freed);
}
