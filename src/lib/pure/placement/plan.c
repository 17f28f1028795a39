/* plan.c: chooses the moves. Costs and gains are in bytes over the link. */
#include <stdlib.h>

#include "base/size.h"
#include "lib/pure/placement/rank.h"
#include "lib/pure/placement/rounds.h"
#include "lib/pure/placement/window.h"

/* The driver calls of one move take about as long as this much traffic, and half of the chunk's
 * size on top, by published timings. */
#define MOVE_OVERHEAD (4 * MIB)
/* The room of short-lived buffers is won and lost in pieces of this size. */
#define PIECE (32 * MIB)
/* Stands for such a piece where a chunk's index would. */
#define CHURN UINT32_MAX

enum { VRAM_SPEEDUP = 16, MOST_SLOWDOWN = 8 };
/* A swap drains the GPU, so it must save at least this share of the job's time. */
static const double LEAST_GAIN = 0.01;

struct side {
    struct placement_rank *ranks;
    size_t count, taken;
};

struct planner {
    struct placement_state *state;
    const struct placement_chunk *chunks;
    size_t count;
    uint64_t spare;    /* VRAM that nothing has needed lately */
    uint64_t vacant;   /* VRAM that is free only until short-lived buffers come back */
    double link_share; /* of the last round's work */
    /* What may enter VRAM, best last, and what may leave it, cheapest first. A score is crossings
     * per byte: those that entering would save after its cost, or that leaving would add. */
    struct side in, out;
    struct placement_rank *scratch;
};

static uint64_t size_of(const struct planner *planner, uint32_t index)
{
    return index == CHURN ? PIECE : planner->chunks[index].size;
}

/* One crossing of the chunk, and the driver calls. */
static double move_bytes(uint64_t size)
{
    return 1.5 * (double)size + MOVE_OVERHEAD;
}

/* In crossings of the chunk. What held for the last window is
 * expected to hold for two more, so each of those has to repay half of the move. */
static float move_cost(uint64_t size)
{
    return (float)(move_bytes(size) / (double)size) / 2;
}

static void offer(struct side *side, float score, uint32_t index)
{
    if (score > 0)
        side->ranks[side->count++] = (struct placement_rank){score, index};
}

static const struct placement_rank *entering(const struct planner *planner, size_t nth)
{
    return &planner->in.ranks[planner->in.count - 1 - nth];
}

static size_t pieces_wanted(const struct placement_state *state)
{
    return (state->churn[true].size + PIECE - 1) / PIECE;
}

/* Among chunks that are idle now, those that were never used leave first. */
static float past_use(const struct placement_heat *heat)
{
    float mean = placement_heat_mean(heat, PLACEMENT_ROUNDS);

    return 0.1F * mean / (1 + mean);
}

static void score(struct planner *planner, const struct placement_window *window)
{
    const struct placement_heat *resident = &planner->state->churn[false].heat;
    const struct placement_heat *spilled = &planner->state->churn[true].heat;

    planner->in.count = planner->out.count = 0;
    for (uint32_t i = 0; i < planner->count; i++) {
        const struct placement_chunk *chunk = &planner->chunks[i];
        bool short_lived = !chunk->spilled && chunk->heat->age < PLACEMENT_YOUNG;
        const struct placement_heat *heat = short_lived ? resident : chunk->heat;

        if (chunk->fixed || !placement_window_covers(window, heat))
            continue;
        if (chunk->spilled)
            offer(&planner->in, placement_heat_at_least(window, heat) - move_cost(chunk->size), i);
        else
            offer(&planner->out,
                  placement_heat_at_most(window, heat) + past_use(heat) + move_cost(chunk->size),
                  i);
    }
    if (placement_window_covers(window, spilled))
        for (size_t n = pieces_wanted(planner->state); n; n--)
            offer(&planner->in, placement_heat_at_least(window, spilled), CHURN);
    if (placement_window_covers(window, resident))
        for (size_t n = planner->vacant / PIECE; n; n--)
            offer(&planner->out, placement_heat_at_most(window, resident), CHURN);
    placement_rank_sort(planner->in.ranks, planner->in.count, planner->scratch);
    placement_rank_sort(planner->out.ranks, planner->out.count, planner->scratch);
}

/* Pairs the hottest outside with the coldest inside, for as long as that pays best. */
static bool choose(struct planner *planner, const struct placement_window *window)
{
    double least = LEAST_GAIN * window->work * (planner->link_share + 1.0 / VRAM_SPEEDUP);
    double gain = 0, best = 0;
    uint64_t room = planner->spare;
    size_t out = 0;

    planner->in.taken = planner->out.taken = 0;
    for (size_t in = 0; in < planner->in.count; in++) {
        const struct placement_rank *hot = entering(planner, in);
        uint64_t size = size_of(planner, hot->index);

        for (; room < size && out < planner->out.count; out++) {
            const struct placement_rank *cold = &planner->out.ranks[out];
            if (out == 0)
                gain -= least;
            room += size_of(planner, cold->index);
            gain -= cold->score * (double)size_of(planner, cold->index);
        }
        if (room < size)
            break;
        room -= size;
        gain += hot->score * (double)size;
        if (gain > best) {
            best = gain;
            planner->in.taken = in + 1;
            planner->out.taken = out;
        }
    }
    return planner->in.taken > 0;
}

/* Evicts just before each promotion, so that RAM never holds much more than at the end. */
static size_t list_moves(struct planner *planner, uint32_t *moves)
{
    uint64_t room = planner->spare;
    size_t count = 0, out = 0;
    bool churn_changed = false;

    for (size_t in = 0; in < planner->in.taken; in++) {
        uint32_t hot = entering(planner, in)->index;

        while (room < size_of(planner, hot)) {
            uint32_t cold = planner->out.ranks[out++].index;
            room += size_of(planner, cold);
            if (cold != CHURN)
                moves[count++] = cold;
            churn_changed |= cold == CHURN || planner->chunks[cold].heat->age < PLACEMENT_YOUNG;
        }
        room -= size_of(planner, hot);
        if (hot != CHURN)
            moves[count++] = hot;
        churn_changed |= hot == CHURN;
    }
    /* Short-lived buffers will now divide between the tiers in a new way. */
    if (churn_changed)
        planner->state->churn[false].heat.age = planner->state->churn[true].heat.age = 0;
    return count;
}

/* When everything fits again, even idle chunks come home, and the fixed RAM is released. */
static size_t bring_all_home(const struct planner *planner, uint32_t *moves)
{
    uint64_t bytes = planner->state->churn[true].size;
    size_t count = 0;

    for (uint32_t i = 0; i < planner->count; i++) {
        const struct placement_chunk *chunk = &planner->chunks[i];
        if (!chunk->spilled || chunk->fixed)
            continue;
        bytes += chunk->size;
        if (bytes > planner->spare)
            return 0;
        if (chunk->heat->age >= PLACEMENT_YOUNG)
            moves[count++] = i;
    }
    return count;
}

static size_t find_swaps(struct planner *planner, uint32_t *moves)
{
    size_t most = planner->count + pieces_wanted(planner->state) + planner->vacant / PIECE;
    struct placement_rank *ranks = malloc((3 * most + 1) * sizeof *ranks);
    size_t count = 0;

    if (!ranks)
        return 0;
    planner->in.ranks = ranks;
    planner->out.ranks = ranks + most;
    planner->scratch = ranks + 2 * most;
    /* A short window follows change quickly; a long one sees small differences through noise. */
    for (uint32_t half = 1; 2 * half <= PLACEMENT_ROUNDS; half *= 2) {
        struct placement_window window =
            placement_window(planner->state, planner->chunks, planner->count, half);
        score(planner, &window);
        if (choose(planner, &window)) {
            count = list_moves(planner, moves);
            break;
        }
    }
    free(ranks);
    return count;
}

/* Starts to watch whether the moves repay, or refuses them if they show that the last plan was
 * hasty. */
static bool admit(struct placement_state *state, const struct placement_chunk *chunks,
                  const uint32_t *moves, size_t count)
{
    double cost = 0, undone = 0;

    for (size_t i = 0; i < count; i++) {
        const struct placement_chunk *chunk = &chunks[moves[i]];
        cost += move_bytes(chunk->size);
        if (chunk->heat->plan == state->plans)
            undone += move_bytes(chunk->size);
    }
    bool hasty = state->cost > 0 && undone > state->cost / 4 && state->saved < state->cost;
    if (hasty && state->slowdown < MOST_SLOWDOWN)
        state->slowdown++;
    else if (state->slowdown && state->cost > 0 && state->saved > 8 * state->cost)
        state->slowdown--;

    state->plans++;
    state->saved = 0;
    state->cost = hasty ? 0 : cost;
    for (size_t i = 0; i < count && !hasty; i++)
        chunks[moves[i]].heat->plan = state->plans;
    return !hasty;
}

size_t placement_plan(struct placement_state *state, const struct placement_chunk *chunks,
                      size_t count, uint64_t room, uint32_t *moves)
{
    struct planner planner = {.state = state, .chunks = chunks, .count = count};

    planner.link_share = (double)state->link_work / ((double)state->work + 1);
    placement_close_round(state, chunks, count);
    planner.vacant = state->churn[false].vacant < room ? state->churn[false].vacant : room;
    planner.spare = room - planner.vacant;

    size_t moved = bring_all_home(&planner, moves);
    if (!moved)
        moved = find_swaps(&planner, moves);
    return moved && admit(state, chunks, moves, moved) ? moved : 0;
}

void placement_cancel(struct placement_state *state)
{
    state->cost = 0;
}

size_t placement_evict(const struct placement_chunk *chunks, size_t count, uint64_t bytes,
                       uint32_t *moves)
{
    struct placement_rank *ranks = malloc((2 * count + 1) * sizeof *ranks);
    struct side out = {.ranks = ranks};

    if (!ranks)
        return 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct placement_heat *heat = chunks[i].heat;
        if (chunks[i].spilled || chunks[i].fixed)
            continue;
        /* What was only just allocated is about to be used. */
        float unseen = heat->age ? 0 : 1 + (float)heat->traffic / (float)chunks[i].size;
        offer(&out, placement_heat_mean(heat, 4) + unseen + move_cost(chunks[i].size), i);
    }
    placement_rank_sort(ranks, out.count, ranks + count);
    for (uint64_t freed = 0; freed < bytes && out.taken < out.count; out.taken++) {
        moves[out.taken] = ranks[out.taken].index;
        freed += chunks[moves[out.taken]].size;
    }
    free(ranks);
    return out.taken;
}

size_t placement_fetch(const struct placement_chunk *chunks, size_t count, uint64_t bytes,
                       uint32_t *moves)
{
    struct placement_rank *ranks = malloc((2 * count + 1) * sizeof *ranks);
    struct side in = {.ranks = ranks};

    if (!ranks)
        return 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct placement_heat *heat = chunks[i].heat;
        if (chunks[i].spilled && !chunks[i].fixed)
            offer(&in,
                  1 + placement_heat_mean(heat, 4) + (float)heat->traffic / (float)chunks[i].size,
                  i);
    }
    placement_rank_sort(ranks, in.count, ranks + count);
    while (in.count--) {
        uint32_t hottest = ranks[in.count].index;
        if (chunks[hottest].size <= bytes) {
            bytes -= chunks[hottest].size;
            moves[in.taken++] = hottest;
        }
    }
    free(ranks);
    return in.taken;
}
