#include "lib/cuda/move/traffic.h"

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
        if (card_if_used(__builtin_ctz(left))->bytes[TIER_RAM])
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
                                 .spilled = chunk->tier == TIER_RAM};
}

void traffic_publish(const struct card *card)
{
    uint64_t *bytes = accounts[card->device].unpublished;

    if (!bytes[TIER_VRAM] && !bytes[TIER_RAM])
        return;
    ledger_count(card->ledger, LEDGER_TRAFFIC_BYTES, bytes[TIER_VRAM] + bytes[TIER_RAM]);
    ledger_count(card->ledger, LEDGER_LINK_TRAFFIC_BYTES, bytes[TIER_RAM]);
    bytes[TIER_VRAM] = bytes[TIER_RAM] = 0;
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

/* Whether a buffer may run on from this chunk. It can span the program's own mappings, but never
 * two allocations. */
static bool continues(const struct spot *spot)
{
    return spot->mapping->programs || spot->end < spot->mapping->addr + spot->mapping->size;
}

/* Notes that a buffer begins at `addr`, and that no other begins within its first `least` bytes. */
static void mark_buffer(CUdeviceptr addr, size_t least)
{
    struct spot first, spot;

    if (!locate(addr, &first))
        return;
    /* One that cannot be that long is a broadcast operand, such as a bias. */
    if (least &&
        (first.mapping->programs || least <= first.mapping->addr + first.mapping->size - addr)) {
        for (CUdeviceptr at = addr; at - addr < least && locate(at, &spot); at = spot.end)
            policy_starts_clear(&spot.chunk->heat.starts, spot.chunk->size, at - spot.start,
                                smaller(addr + least, spot.end) - spot.start);
    }
    policy_starts_mark(&first.chunk->heat.starts, first.chunk->size, addr - first.start);
}

static size_t buffer_length(CUdeviceptr addr, size_t most)
{
    CUdeviceptr at = addr;
    struct spot spot;

    while (at - addr < most && locate(at, &spot)) {
        const struct policy_starts *starts = &spot.chunk->heat.starts;
        size_t size = spot.chunk->size;
        size_t stop = at == addr ? policy_starts_after(starts, size, at - spot.start)
                                 : policy_starts_first(starts, size);

        at = smaller(spot.start + stop, spot.end);
        if (stop < size || !continues(&spot))
            break;
    }
    return smaller(at - addr, most);
}

static void charge_buffer(CUdeviceptr addr, size_t length, float share, unsigned crossings)
{
    struct spot spot;

    for (CUdeviceptr at = addr; at - addr < length && locate(at, &spot); at = spot.end) {
        size_t part = smaller(spot.end - at, length - (at - addr));
        charge(spot.chunk, (uint64_t)((float)part * share), crossings);
    }
}

void traffic_charge(const CUdeviceptr *pointers, size_t count, struct policy_reach reach)
{
    static size_t lengths[MAX_POINTERS];
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        mark_buffer(pointers[i], reach.least);
    for (size_t i = 0; i < count; i++) {
        lengths[i] =
            reach.least == reach.most ? reach.most : buffer_length(pointers[i], reach.most);
        total += lengths[i];
    }
    float share = total > reach.total ? (float)reach.total / (float)total : 1;
    for (size_t i = 0; i < count; i++)
        charge_buffer(pointers[i], lengths[i], share, reach.crossings);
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
