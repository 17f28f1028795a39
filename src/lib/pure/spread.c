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
 * spilled is copied whole, so the rest of it counts too. */
static double unevenness(const struct spread_weight *weights, size_t count, double share,
                         bool as_chosen)
{
    double lead = 0, most = 0, least = 0, needless = 0;

    for (const struct spread_weight *weight = weights; weight < weights + count; weight++) {
        double spilled = spilled_bytes(weight, as_chosen);

        lead += share * (double)weight->bytes - spilled;
        most = lead > most ? lead : most;
        least = lead < least ? lead : least;
        needless += spilled > 0 ? (double)weight->bytes - spilled : 0;
    }
    return most - least + needless / 4;
}

bool spread_choose(struct spread_weight *weights, size_t count, uint64_t ring_bytes)
{
    double all = 0, spilled = 0, owed = 0;

    for (size_t i = 0; i < count; i++) {
        all += (double)weights[i].bytes;
        spilled += (double)weights[i].spilled;
    }
    double share = count ? spilled / all : 0;

    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t run = 0;

        do
            run += weights[end++].bytes;
        while (end < count && run < ring_bytes / RUN_SHARE);
        owed += share * (double)run;
        bool spills = owed >= (double)run / 2 && (run <= ring_bytes / LARGEST_SHARE || share > 0.9);
        owed -= spills ? (double)run : 0;
        for (size_t i = first; i < end; i++)
            weights[i].should_spill = spills;
    }
    return unevenness(weights, count, share, false) >
           unevenness(weights, count, share, true) + (double)ring_bytes / 2;
}
