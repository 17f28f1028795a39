#include "lib/pure/placement/starts.h"

#include <string.h>

enum { SLOTS = PLACEMENT_START_WORDS * 64 };

/* Slots are a power of two wide, since a division would be the dearest step of a launch. */
static int slot_shift(uint64_t size)
{
    return size <= SLOTS ? 0 : 64 - __builtin_clzll((size - 1) / SLOTS);
}

/* The bits of `word` that stand for `slot` and the slots after it. */
static uint64_t from_slot(uint64_t word, uint64_t slot)
{
    if (slot / 64 != word)
        return slot / 64 < word ? UINT64_MAX : 0;
    return UINT64_MAX << slot % 64;
}

static uint64_t next_start(const struct placement_starts *starts, uint64_t size, uint64_t slot)
{
    for (uint64_t word = slot / 64; word < PLACEMENT_START_WORDS; word++) {
        uint64_t bits = starts->known[word] & from_slot(word, slot);
        if (bits)
            return (word * 64 + __builtin_ctzll(bits)) << slot_shift(size);
    }
    return size;
}

void placement_starts_mark(struct placement_starts *starts, uint64_t size, uint64_t offset)
{
    uint64_t slot = offset >> slot_shift(size);

    starts->known[slot / 64] |= UINT64_C(1) << slot % 64;
    starts->fresh[slot / 64] |= UINT64_C(1) << slot % 64;
}

uint64_t placement_starts_after(const struct placement_starts *starts, uint64_t size,
                                uint64_t offset)
{
    return next_start(starts, size, (offset >> slot_shift(size)) + 1);
}

uint64_t placement_starts_first(const struct placement_starts *starts, uint64_t size)
{
    return next_start(starts, size, 0);
}

void placement_starts_clear(struct placement_starts *starts, uint64_t size, uint64_t from,
                            uint64_t to)
{
    int shift = slot_shift(size);
    /* A slot that is only partly covered may hold a neighbour's start. */
    uint64_t first = (from + (UINT64_C(1) << shift) - 1) >> shift;
    uint64_t end = to < size ? to >> shift : SLOTS;

    for (uint64_t word = 0; word < PLACEMENT_START_WORDS; word++) {
        uint64_t keep = ~from_slot(word, first) | from_slot(word, end);
        starts->known[word] &= keep;
        starts->fresh[word] &= keep;
    }
}

void placement_starts_age(struct placement_starts *starts)
{
    memcpy(starts->known, starts->fresh, sizeof starts->known);
    memset(starts->fresh, 0, sizeof starts->fresh);
}
