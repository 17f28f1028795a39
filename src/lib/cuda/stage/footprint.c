#include "lib/cuda/stage/footprint.h"

#include <stdlib.h>

/* Far more than any machine holds, and small enough that no sum below overflows. */
#define LARGEST_SPAN 0x1p48

struct repeat {
    uint64_t count, step;
};

static const struct repeat once = {1, 0};

static bool is_valid(const struct matrix *matrix, int64_t batch)
{
    if (!matrix->addr || matrix->element < 1 || matrix->length < 1 || matrix->lines < 1 ||
        matrix->ld < matrix->length || batch < 1)
        return false;
    double stride = __builtin_fabs((double)matrix->stride);
    double elements = (double)matrix->ld * (double)matrix->lines + stride;
    return elements * (double)matrix->element * (double)batch < LARGEST_SPAN;
}

/* Runs that touch or overlap are one run. */
static void join(uint64_t *width, struct repeat *repeat)
{
    if (repeat->count == 1 || repeat->step <= *width) {
        *width += (repeat->count - 1) * repeat->step;
        *repeat = once;
    }
}

static void swap(struct repeat *one, struct repeat *other)
{
    struct repeat kept = *one;
    *one = *other;
    *other = kept;
}

struct footprint footprint_of(const struct matrix *matrix, int64_t batch)
{
    if (!is_valid(matrix, batch))
        return (struct footprint){0};

    uint64_t start = matrix->addr, width = matrix->length * matrix->element;
    struct repeat inner = {matrix->lines, matrix->ld * matrix->element};
    struct repeat outer = {batch, llabs(matrix->stride) * matrix->element};
    if (matrix->stride < 0)
        start -= (outer.count - 1) * outer.step;

    /* The heads of an attention layer lie side by side within each line. */
    if (outer.step < inner.step)
        swap(&inner, &outer);
    join(&width, &inner);
    join(&width, &outer);
    if (outer.step == inner.count * inner.step) {
        inner.count *= outer.count;
        outer = once;
    }
    if (outer.count > inner.count)
        swap(&inner, &outer);

    return (struct footprint){
        .start = start,
        .width = width,
        .height = inner.count,
        .pitch = inner.count > 1 ? inner.step : width,
        .planes = outer.count,
        .slice = outer.step,
        .span = width + (inner.count - 1) * inner.step + (outer.count - 1) * outer.step,
        .bytes = width * inner.count * outer.count,
    };
}
