#include "lib/cuda/stage/arrange.h"

#include <stdlib.h>

#include "base/hash_map.h"
#include "base/system.h"
#include "lib/cuda/move/frozen.h"
#include "lib/cuda/move/migrate.h"
#include "lib/cuda/sync/capture.h"
#include "lib/pure/spread.h"

/* A job that never waits has to be stalled for it, so it is left alone for this many steps. */
enum { STEPS_WITHOUT_WAIT = 8 };
/* Each rearrangement doubles the steps until the next, so that a restless job loses little. */
enum { MOST_DOUBLINGS = 12 };

/* The weights of the last step that could all be sealed, in the order of their first use. */
struct survey {
    struct extent *extents;
    struct spread_weight *weights;
    size_t count;
};

static bool describe(const struct card *card, struct extent extent, struct spread_weight *out)
{
    CUdeviceptr end = extent.start + extent.bytes;

    *out = (struct spread_weight){.bytes = extent.bytes};
    for (CUdeviceptr at = extent.start, next; at < end; at = next) {
        const struct mapping *mapping = mapping_at(at);
        const struct chunk *chunk = mapping ? mapping_chunk(mapping, at, &next) : NULL;

        if (!chunk || chunk->block->card != card || chunk->backing.size > CHUNK_BYTES ||
            !frozen_could_seal(chunk))
            return false;
        out->spilled += chunk->backing.tier == TIER_RAM ? smaller(next, end) - at : 0;
    }
    return true;
}

/* Under the heap lock. Returns whether the weights should move. */
static bool take_survey(struct survey *survey, const struct card *card,
                        const struct forecast *forecast, uint64_t ring_bytes)
{
    struct map seen = {0};

    survey->count = 0;
    for (uint64_t skipped = 0; skipped < forecast->period; skipped++) {
        struct extent extent = forecast_next(forecast, skipped);
        if (map_get(&seen, extent.start))
            continue;
        map_put(&seen, extent.start, &seen);
        survey->extents[survey->count] = extent;
        survey->count += describe(card, extent, &survey->weights[survey->count]);
    }
    free(seen.slots);
    return spread_choose(survey->weights, survey->count, ring_bytes);
}

/* Goes through the chunks that should leave one tier. */
struct cursor {
    enum tier tier;
    size_t weight;
    CUdeviceptr at;
};

/* A chunk that two weights share goes with the one that holds its middle. */
static struct chunk *next_misplaced(const struct survey *survey, struct cursor *cursor)
{
    for (; cursor->weight < survey->count; cursor->weight++, cursor->at = 0) {
        struct extent extent = survey->extents[cursor->weight];
        if (survey->weights[cursor->weight].should_spill == (cursor->tier == TIER_RAM))
            continue;

        cursor->at = larger(cursor->at, extent.start);
        for (struct chunk *chunk;
             (chunk = mapping_next_chunk(&cursor->at, extent.start + extent.bytes));)
            if (chunk->backing.tier == cursor->tier &&
                cursor->at - chunk->backing.size / 2 - extent.start < extent.bytes)
                return chunk;
    }
    return NULL;
}

/* Between migrate_begin and migrate_end. It never takes more VRAM than it has freed. */
static void swap(const struct survey *survey)
{
    struct cursor leaving = {.tier = TIER_VRAM}, entering = {.tier = TIER_RAM};
    size_t room = 0;

    for (struct chunk *in, *out; (in = next_misplaced(survey, &entering));) {
        while (room < in->backing.size) {
            if (!(out = next_misplaced(survey, &leaving)) || migrate_chunk(out) != CUDA_SUCCESS)
                return;
            room += out->backing.size;
        }
        if (migrate_chunk(in) != CUDA_SUCCESS)
            return;
        room -= in->backing.size;
    }
}

void arrange(struct arrangement *arrangement, struct card *card, const struct forecast *forecast,
             uint64_t ring_bytes, bool waiting)
{
    uint64_t steps = (uint64_t)(waiting ? 1 : STEPS_WITHOUT_WAIT) << arrangement->times;

    if (!forecast_is_sure(forecast) ||
        forecast->uses - arrangement->looked_at < steps * forecast->period || capture_any())
        return;
    arrangement->looked_at = forecast->uses;

    struct survey survey = {allocate(forecast->period * sizeof *survey.extents),
                            allocate(forecast->period * sizeof *survey.weights), 0};
    heap_lock();
    bool worthwhile = take_survey(&survey, card, forecast, ring_bytes);
    heap_unlock();
    arrangement->times += worthwhile && arrangement->times < MOST_DOUBLINGS;
    if (worthwhile && migrate_begin(card, URGENCY_OPTIONAL)) {
        /* Memory may have been freed or moved while the GPU drained. */
        if (take_survey(&survey, card, forecast, ring_bytes))
            swap(&survey);
        migrate_end();
    }
    free(survey.extents);
    free(survey.weights);
}
