#include "lib/pure/forecast.h"

/* Longer than the uses of one layer, which gradient checkpointing repeats within a step. */
enum { LONGEST_MATCH = 64 };

struct extent forecast_past(const struct forecast *forecast, uint64_t skipped)
{
    if (skipped >= forecast->uses || skipped >= FORECAST_HISTORY)
        return (struct extent){0};
    return forecast->history[(forecast->uses - 1 - skipped) % FORECAST_HISTORY];
}

struct extent forecast_next(const struct forecast *forecast, uint64_t skipped)
{
    if (!forecast->period)
        return (struct extent){0};
    return forecast_past(forecast, forecast->period - 1 - skipped % forecast->period);
}

static uint64_t match_length(const struct forecast *forecast, uint64_t period)
{
    uint64_t length = 0;

    while (length < LONGEST_MATCH && forecast_past(forecast, length).bytes &&
           extent_equals(forecast_past(forecast, length), forecast_past(forecast, length + period)))
        length++;
    return length;
}

/* Of equally long matches, the latest. */
static void find_match(struct forecast *forecast)
{
    forecast->period = forecast->matched = 0;
    for (uint64_t period = 1; forecast_past(forecast, period).bytes && !forecast_is_sure(forecast);
         period++) {
        uint64_t length = match_length(forecast, period);
        if (length > forecast->matched) {
            forecast->matched = length;
            forecast->period = period;
        }
    }
}

bool forecast_is_sure(const struct forecast *forecast)
{
    return forecast->matched >= LONGEST_MATCH;
}

bool forecast_note(struct forecast *forecast, struct extent used)
{
    bool expected = extent_equals(forecast_next(forecast, 0), used);

    forecast->history[forecast->uses++ % FORECAST_HISTORY] = used;
    if (expected)
        forecast->matched++;
    else
        find_match(forecast);
    return expected;
}
