/* rounds.c: counts traffic, and cuts it into rounds. */
#include "lib/pure/placement/rounds.h"

void placement_touch(struct placement_state *state, const struct placement_chunk *chunk,
                     uint64_t bytes)
{
    struct placement_heat *heat = chunk->heat;

    state->work += bytes;
    if (chunk->spilled)
        state->link_work += bytes;
    if (state->plans && heat->plan == state->plans)
        state->saved += chunk->spilled ? -(double)bytes : (double)bytes;

    if (!heat->traffic && bytes) {
        state->reached += chunk->size;
        /* Random access finds stragglers for ever; they do not keep the round open. */
        if (state->reached > state->explored + state->explored / 16) {
            state->explored = state->reached;
            state->explored_at = state->work;
        }
    }
    heat->traffic += bytes;
}

void placement_born(struct placement_state *state, const struct placement_chunk *chunk)
{
    struct placement_churn *churn = &state->churn[chunk->spilled];

    state->live += chunk->size;
    churn->vacant -= chunk->size < churn->vacant ? chunk->size : churn->vacant;
    if (churn->least > churn->vacant)
        churn->least = churn->vacant;
}

void placement_freed(struct placement_state *state, const struct placement_chunk *chunk)
{
    struct placement_churn *churn = &state->churn[chunk->spilled];
    const struct placement_heat *heat = chunk->heat;

    state->live -= chunk->size;
    /* Whatever takes its place is no discovery, or a job that allocates in every step would never
     * finish a round. */
    if (heat->traffic)
        state->reached -= chunk->size;
    if (heat->age >= PLACEMENT_YOUNG)
        return;
    churn->heat.traffic += heat->traffic + (uint64_t)(heat->totals[0] * (float)chunk->size);
    churn->vacant += chunk->size;
    if (churn->most < churn->vacant)
        churn->most = churn->vacant;
}

bool placement_due(const struct placement_state *state, bool waiting)
{
    uint64_t work = state->work >> state->slowdown;

    /* A loop that turns back, as training does, finds nothing new for a while in mid-turn. So a
     * round that is still shorter than the last, and has reached clearly less, stays open. */
    if (state->explored < state->last_explored * 7 / 8 && (float)state->work < state->totals[0])
        return false;
    /* At a wait, a round may close once it has gone on for half as long again as it took to reach
     * its last new memory, and has done more than a trickle of work. Elsewhere closing it stalls
     * the GPU, so it takes four times as long, and sixteen passes over all memory. */
    if (waiting)
        return work > state->explored_at + state->explored_at / 2 && work > state->live / 8;
    return work > 4 * state->explored_at && work > 16 * state->live;
}

static void push(float totals[PLACEMENT_ROUNDS], float newest)
{
    for (int i = PLACEMENT_ROUNDS - 1; i > 0; i--)
        totals[i] = totals[i - 1] + newest;
    totals[0] = newest;
}

static void close_heat(struct placement_heat *heat, uint64_t size)
{
    push(heat->totals, (float)heat->traffic / (float)size);
    heat->traffic = 0;
    if (heat->age < PLACEMENT_ROUNDS)
        heat->age++;
    placement_starts_age(&heat->starts);
}

static void close_churn(struct placement_churn *churn)
{
    /* Room that stayed vacant for a whole round is no longer being taken in turns. */
    churn->size = churn->most - churn->least;
    churn->vacant -= churn->least;
    churn->most = churn->least = churn->vacant;
    if (churn->size)
        close_heat(&churn->heat, churn->size);
    else
        churn->heat = (struct placement_heat){0};
}

void placement_close_round(struct placement_state *state, const struct placement_chunk *chunks,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        close_heat(chunks[i].heat, chunks[i].size);
    close_churn(&state->churn[false]);
    close_churn(&state->churn[true]);
    push(state->totals, (float)state->work + 1); /* The planner divides by it. */
    state->work = state->link_work = 0;
    state->last_explored = state->explored;
    state->reached = state->explored = state->explored_at = 0;
}
