#include "lib/pure/placement/window.h"

/* Heat is only an estimate, so chunks within a tenth of each other count as equal. */
static const float LEAST_DOUBT = 1.05F;
/* Under random access, this many mean deviations leave about one needless swap in a thousand. */
static const float DEVIATIONS = 2.5F;

static float lesser(float a, float b)
{
    return a < b ? a : b;
}

static float greater(float a, float b)
{
    return a > b ? a : b;
}

/* The newer (0) or older (1) of the last two spans of that many rounds. */
static float span(const float *totals, uint32_t rounds, int which)
{
    return which ? totals[2 * rounds - 1] - totals[rounds - 1] : totals[rounds - 1];
}

static float by_half(const struct placement_window *window, const struct placement_heat *heat,
                     int which)
{
    return span(heat->totals, window->half, which) * window->scale[which];
}

static float by_round(const struct placement_window *window, const struct placement_heat *heat,
                      int which)
{
    return span(heat->totals, 1, which) * window->latest[which];
}

struct placement_window placement_window(const struct placement_state *state,
                                         const struct placement_chunk *chunks, size_t count,
                                         uint32_t half)
{
    struct placement_window window = {.half = half, .work = state->totals[2 * half - 1]};
    float deviation = 0, used = 1;

    for (int which = 0; which < 2; which++) {
        window.scale[which] = window.work / greater(span(state->totals, half, which), 1);
        window.latest[which] = window.work / greater(span(state->totals, 1, which), 1);
    }
    /* One chunk has too few rounds to show how much heat varies, but all of them together do. */
    for (size_t i = 0; i < count; i++) {
        if (!placement_window_covers(&window, chunks[i].heat))
            continue;
        float a = by_half(&window, chunks[i].heat, 0), b = by_half(&window, chunks[i].heat, 1);
        if (a + b > 0) {
            deviation += (float)chunks[i].size * greater(a - b, b - a) / (a + b);
            used += (float)chunks[i].size;
        }
    }
    deviation /= used;
    /* Any deviation at all shows that rounds are not whole turns of the loop. Then a few chunks
     * get a visit more than the rest in both halves, which the mean does not show. A deviation
     * of a few percent is enough to assume it, and one visit matters less the longer the half. */
    float uneven = lesser(20 * deviation, 0.3F / (float)half);
    window.doubt = LEAST_DOUBT + DEVIATIONS * deviation + uneven;
    return window;
}

/* The last two rounds have a veto, or a long window would undo what a short one did about a change
 * of habits. */
float placement_heat_at_least(const struct placement_window *window,
                              const struct placement_heat *heat)
{
    float halves = lesser(by_half(window, heat, 0), by_half(window, heat, 1));
    float lately = greater(by_round(window, heat, 0), by_round(window, heat, 1));

    return lesser(halves, lately) / window->doubt;
}

float placement_heat_at_most(const struct placement_window *window,
                             const struct placement_heat *heat)
{
    float halves = greater(by_half(window, heat, 0), by_half(window, heat, 1));
    float lately = lesser(by_round(window, heat, 0), by_round(window, heat, 1));

    return greater(halves, lately) * window->doubt;
}

float placement_heat_mean(const struct placement_heat *heat, uint32_t rounds)
{
    if (rounds > heat->age)
        rounds = heat->age;
    return rounds ? heat->totals[rounds - 1] / (float)rounds : 0;
}
