#include "lib/pure/placement/rescue.h"

#include <stdlib.h>

#include "base/size.h"
#include "lib/pure/placement/rank.h"

/* A swap costs about this many crossings of a chunk. */
enum { SWAP_CROSSINGS = 4 };
/* A chunk leaves only for one that has been used this many times as much. */
enum { HOTTER = 4 };
/* A job's first rounds are short, since each finds new memory. So a chunk counts as new for
 * several: long enough to undo the eviction of one that the first step had merely not reached yet.
 */
enum { NEW_FOR_ROUNDS = 8 };
/* A rescue drains the GPU, so it waits until this much more has been lost. */
#define LEAST_LOSS (256 * MIB)

static float crossings(const struct placement_chunk *chunk)
{
    return (float)chunk->heat->traffic / (float)chunk->size +
           (chunk->heat->age ? chunk->heat->totals[0] : 0);
}

static bool needs_rescue(const struct placement_chunk *chunk)
{
    return chunk->spilled && chunk->heat->age < NEW_FOR_ROUNDS && crossings(chunk) > SWAP_CROSSINGS;
}

void placement_rescue_note(struct placement_state *state, const struct placement_chunk *chunk,
                           uint64_t bytes)
{
    state->rescue_work += needs_rescue(chunk) ? bytes : 0;
}

/* Where a rescue has found nothing colder, the next waits twice as long. */
bool placement_rescue_due(const struct placement_state *state)
{
    return state->rescue_work >> state->rescues_in_vain >= LEAST_LOSS;
}

static size_t pair_up(const struct placement_chunk *chunks, const struct placement_rank *hot,
                      size_t hot_count, const struct placement_rank *cold, size_t cold_count,
                      uint64_t room, uint32_t *moves)
{
    size_t count = 0;

    for (size_t out = 0; hot_count--;) {
        const struct placement_rank *hottest = &hot[hot_count];
        uint64_t size = chunks[hottest->index].size;
        size_t before = count;

        while (room < size && out < cold_count && (cold[out].score - 1) * HOTTER < hottest->score) {
            room += chunks[cold[out].index].size;
            moves[count++] = cold[out++].index;
        }
        if (room < size)
            return before;
        room -= size;
        moves[count++] = hottest->index;
    }
    return count;
}

size_t placement_rescue(struct placement_state *state, const struct placement_chunk *chunks,
                        size_t count, uint64_t room, uint32_t *moves)
{
    struct placement_rank *hot = malloc((3 * count + 1) * sizeof *hot), *cold = hot + count;
    size_t hot_count = 0, cold_count = 0;

    if (!hot)
        return 0;
    for (uint32_t i = 0; i < count; i++) {
        if (chunks[i].fixed)
            continue;
        if (needs_rescue(&chunks[i]))
            hot[hot_count++] = (struct placement_rank){crossings(&chunks[i]), i};
        else if (!chunks[i].spilled) /* A score has to be above 0. */
            cold[cold_count++] = (struct placement_rank){1 + crossings(&chunks[i]), i};
    }
    placement_rank_sort(hot, hot_count, cold + count);
    placement_rank_sort(cold, cold_count, cold + count);

    size_t moved = pair_up(chunks, hot, hot_count, cold, cold_count, room, moves);
    free(hot);
    state->rescue_work = 0;
    state->rescues_in_vain = moved ? 0 : smaller(state->rescues_in_vain + 1, 16);
    return moved;
}
