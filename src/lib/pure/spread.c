#include "lib/pure/spread.h"

/* Neighbouring weights may share a chunk, so small ones are chosen in runs of this part of the
 * ring.
 */
enum { RUN_SHARE = 16 };
/* A weight of more than this part would leave the ring no room to work ahead. */
enum { LARGEST_SHARE = 3 };

static double spilled_bytes(const struct spread_weight *weight, bool as_chosen)
{
    return (double)(as_chosen ? weight->should_spill * weight->bytes : weight->spilled);
}

/* How far a link that ran at an even pace would have to get ahead. A weight that is only partly
 * spilled is copied whole, so the rest of it counts too. For one of over `largest` bytes, the ring
 * has to give up its lead. */
static double unevenness(const struct spread_weight *weights, size_t count, double share,
                         uint64_t largest, bool as_chosen)
{
    double lead = 0, most = 0, least = 0, needless = 0, lost = 0;

    for (const struct spread_weight *weight = weights; weight < weights + count; weight++) {
        double spilled = spilled_bytes(weight, as_chosen);

        lead += share * (double)weight->bytes - spilled;
        most = lead > most ? lead : most;
        least = lead < least ? lead : least;
        needless += spilled > 0 ? (double)weight->bytes - spilled : 0;
        lost += spilled > 0 && weight->bytes > largest ? 2 * (double)weight->bytes : 0;
    }
    return most - least + needless / 4 + lost;
}

static double bytes_of_small(const struct spread_weight *weights, size_t count, uint64_t largest)
{
    double bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += weights[i].bytes <= largest ? (double)weights[i].bytes : 0;
    return bytes;
}

bool spread_choose(struct spread_weight *weights, size_t count, uint64_t ring_bytes)
{
    double spilled = 0, owed = 0;

    for (size_t i = 0; i < count; i++)
        spilled += (double)weights[i].spilled;
    if (spilled == 0)
        return false;
    uint64_t largest = ring_bytes / LARGEST_SHARE;
    if (spilled > bytes_of_small(weights, count, largest))
        largest = UINT64_MAX;
    double share = spilled / bytes_of_small(weights, count, largest);

    /* It rounds up, so that enough leaves VRAM for all that should enter. */
    for (size_t first = 0, end = 0; first < count; first = end) {
        double run = 0;

        do
            run += bytes_of_small(&weights[end++], 1, largest);
        while (end < count && run < (double)ring_bytes / RUN_SHARE);
        owed += share * run;
        bool spills = owed > 0;
        owed -= spills ? run : 0;
        for (size_t i = first; i < end; i++)
            weights[i].should_spill = spills && weights[i].bytes <= largest;
    }
    return unevenness(weights, count, share, largest, false) >
           unevenness(weights, count, share, largest, true) + (double)ring_bytes / 2;
}
