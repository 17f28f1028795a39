/* forecast.h: which weights a job will use next. Pure; all zeros is a valid start.
 *
 * A job uses its weights in the same order in every step. So the forecast is what followed the
 * longest earlier match of the latest uses. */
#ifndef OVERSPILL_PURE_FORECAST_H
#define OVERSPILL_PURE_FORECAST_H

#include <stdbool.h>
#include <stdint.h>

/* A step with more uses than this is not seen to repeat. */
enum { FORECAST_HISTORY = 8192 };

struct extent {
    uint64_t start, bytes;
};

static inline bool extent_equals(struct extent one, struct extent other)
{
    return one.start == other.start && one.bytes == other.bytes;
}

struct forecast {
    struct extent history[FORECAST_HISTORY];
    uint64_t uses;    /* so far */
    uint64_t period;  /* how many uses ago the match was; 0 if there is none */
    uint64_t matched; /* its length */
};

/* Whether the match is long enough for the period to be a whole step, or several. */
bool forecast_is_sure(const struct forecast *forecast);

/* Returns whether this is the use that was expected. */
bool forecast_note(struct forecast *forecast, struct extent used);

/* The use after the next `skipped`. Its size is 0 if there is no forecast. */
struct extent forecast_next(const struct forecast *forecast, uint64_t skipped);

/* The use before the last `skipped`. Its size is 0 if it is no longer known. */
struct extent forecast_past(const struct forecast *forecast, uint64_t skipped);

#endif
