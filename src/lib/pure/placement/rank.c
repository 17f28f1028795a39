#include "lib/pure/placement/rank.h"

#include <string.h>

/* The bits of a float that is not negative sort as the float does. */
static uint8_t digit(const struct placement_rank *rank, int shift)
{
    uint32_t bits;

    memcpy(&bits, &rank->score, sizeof bits);
    return (uint8_t)(bits >> shift);
}

static void sort_by_digit(const struct placement_rank *from, size_t count, int shift,
                          struct placement_rank *to)
{
    size_t next[UINT8_MAX + 2] = {0};

    for (size_t i = 0; i < count; i++)
        next[digit(&from[i], shift) + 1]++;
    for (int value = 0; value < UINT8_MAX; value++)
        next[value + 1] += next[value];
    for (size_t i = 0; i < count; i++)
        to[next[digit(&from[i], shift)]++] = from[i];
}

void placement_rank_sort(struct placement_rank *ranks, size_t count, struct placement_rank *scratch)
{
    enum { EXPONENT = 23, FRACTION = EXPONENT - 8 };

    sort_by_digit(ranks, count, FRACTION, scratch);
    sort_by_digit(scratch, count, EXPONENT, ranks);
}
