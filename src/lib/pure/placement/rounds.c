/* rounds.c: counts traffic, and cuts it into rounds. */
#include "lib/pure/placement/rounds.h"

void policy_touch(struct policy_state *policy, const struct policy_chunk *chunk, uint64_t bytes)
{
    struct policy_heat *heat = chunk->heat;

    policy->work += bytes;
    if (chunk->spilled)
        policy->link_work += bytes;
    if (policy->plans && heat->plan == policy->plans)
        policy->saved += chunk->spilled ? -(double)bytes : (double)bytes;

    if (!heat->traffic && bytes) {
        policy->reached += chunk->size;
        /* Random access finds stragglers for ever; they do not keep the round open. */
        if (policy->reached > policy->explored + policy->explored / 16) {
            policy->explored = policy->reached;
            policy->explored_at = policy->work;
        }
    }
    heat->traffic += bytes;
}

void policy_born(struct policy_state *policy, const struct policy_chunk *chunk)
{
    struct policy_churn *churn = &policy->churn[chunk->spilled];

    policy->live += chunk->size;
    churn->vacant -= chunk->size < churn->vacant ? chunk->size : churn->vacant;
    if (churn->least > churn->vacant)
        churn->least = churn->vacant;
}

void policy_freed(struct policy_state *policy, const struct policy_chunk *chunk)
{
    struct policy_churn *churn = &policy->churn[chunk->spilled];
    const struct policy_heat *heat = chunk->heat;

    policy->live -= chunk->size;
    /* Whatever takes its place is no discovery, or a job that allocates in every step would never
     * finish a round. */
    if (heat->traffic)
        policy->reached -= chunk->size;
    if (heat->age >= POLICY_YOUNG)
        return;
    churn->heat.traffic += heat->traffic + (uint64_t)(heat->totals[0] * (float)chunk->size);
    churn->vacant += chunk->size;
    if (churn->most < churn->vacant)
        churn->most = churn->vacant;
}

bool policy_due(const struct policy_state *policy, bool waiting)
{
    uint64_t work = policy->work >> policy->patience;

    /* A loop that turns back, as training does, finds nothing new for a while in mid-turn. */
    if (policy->explored < policy->last_explored * 7 / 8 && (float)policy->work < policy->totals[0])
        return false;
    if (waiting)
        return work > policy->explored_at + policy->explored_at / 2 && work > policy->live / 8;
    return work > 4 * policy->explored_at && work > 16 * policy->live;
}

static void push(float totals[POLICY_ROUNDS], float newest)
{
    for (int i = POLICY_ROUNDS - 1; i > 0; i--)
        totals[i] = totals[i - 1] + newest;
    totals[0] = newest;
}

static void close_heat(struct policy_heat *heat, uint64_t size)
{
    push(heat->totals, (float)heat->traffic / (float)size);
    heat->traffic = 0;
    if (heat->age < POLICY_ROUNDS)
        heat->age++;
    policy_starts_age(&heat->starts);
}

static void close_churn(struct policy_churn *churn)
{
    /* Room that stayed vacant for a whole round is no longer being taken in turns. */
    churn->size = churn->most - churn->least;
    churn->vacant -= churn->least;
    churn->most = churn->least = churn->vacant;
    if (churn->size)
        close_heat(&churn->heat, churn->size);
    else
        churn->heat = (struct policy_heat){0};
}

void policy_close_round(struct policy_state *policy, const struct policy_chunk *chunks,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        close_heat(chunks[i].heat, chunks[i].size);
    close_churn(&policy->churn[false]);
    close_churn(&policy->churn[true]);
    push(policy->totals, (float)policy->work + 1); /* The planner divides by it. */
    policy->work = policy->link_work = 0;
    policy->last_explored = policy->explored;
    policy->reached = policy->explored = policy->explored_at = 0;
}
