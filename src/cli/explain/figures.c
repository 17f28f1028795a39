#include "cli/explain/figures.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/size.h"
#include "cli/explain/pattern.h"

/* Larger figures are cut to this, so that a few can be added without overflow. */
#define LARGEST (INT64_C(1) << 60)

static const struct {
    const char *group;
    enum figure figure;
    uint64_t unit;
} groups[] = {
    {"request", FIGURE_REQUEST, 1},   {"capacity", FIGURE_CAPACITY, 1},
    {"gpu", FIGURE_GPU, 1},           {"free", FIGURE_FREE, 1},
    {"free_gib", FIGURE_FREE, GIB},   {"allocated", FIGURE_ALLOCATED, 1},
    {"reserved", FIGURE_RESERVED, 1}, {"unallocated", FIGURE_UNALLOCATED, 1},
    {"limit", FIGURE_LIMIT, 1},       {"process", FIGURE_PROCESS, 1},
    {"listed", FIGURE_LISTED, 1},     {"tokens", FIGURE_TOKENS, 1},
};

/* Squeezing joins a number that ends a line to any digits that start the next. They are one
 * wrapped number only if the message plainly goes on after them, or they fill their line. */
static size_t number_end(const struct excerpt *excerpt, size_t start, size_t end)
{
    const char *rest = excerpt->text + end;
    size_t left = excerpt->length - end;

    if (!isdigit(rest[-1]) || excerpt->breaks[end] || (left > 0 && strchr(");,", *rest)) ||
        (left >= 6 && memcmp(rest, "failed", 6) == 0))
        return end;
    for (size_t i = end - 1; i > start; i--)
        if (excerpt->breaks[i])
            return i;
    return end;
}

/* "25,600,000bytes", "1.50gib", or "1,50gib" where the decimal mark is a comma. */
static int64_t parse_size(const char *text, size_t length, uint64_t unit)
{
    static const char prefixes[] = "kmgtpe";
    long double value = 0, scale = 1;
    size_t digits = 0;
    bool fraction = false;

    while (digits < length && !isalpha(text[digits]))
        digits++;
    for (size_t i = 0; i < digits; i++) {
        if (isdigit(text[i])) {
            value = value * 10 + (text[i] - '0');
            scale *= fraction ? 10 : 1;
        } else if (text[i] == '.' || digits - i <= 3) {
            fraction = true;
        }
    }
    const char *prefix = digits < length ? strchr(prefixes, text[digits]) : NULL;
    if (prefix)
        unit <<= 10 * (prefix - prefixes + 1);
    value = roundl(value * unit / scale);
    return value < LARGEST ? (int64_t)value : LARGEST;
}

static void store_groups(const struct pattern *pattern, const struct excerpt *excerpt,
                         struct evidence *evidence)
{
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        const PCRE2_SIZE *span = pattern_group(pattern, groups[i].group);
        if (!span)
            continue;
        size_t length = number_end(excerpt, span[0], span[1]) - span[0];
        evidence->figure[groups[i].figure] =
            parse_size(excerpt->text + span[0], length, groups[i].unit);
    }
}

static void read_pattern(const char *source, const struct excerpt *excerpt, size_t length,
                         struct evidence *evidence)
{
    struct pattern pattern = pattern_compile(source, false);

    if (pattern_find(&pattern, excerpt->text, length, 0)) {
        store_groups(&pattern, excerpt, evidence);
        if (pattern_group(&pattern, "listed")) {
            do
                evidence->listed_processes++;
            while (pattern_find(&pattern, excerpt->text, length, pattern.spans[1]));
        }
    }
    pattern_free(&pattern);
}

void figures_read(const struct wording *wording, const struct excerpt *excerpt,
                  struct evidence *evidence)
{
    enum { OPENING = 15 };
    size_t length = excerpt->length;

    for (int i = 0; i < FIGURES; i++)
        evidence->figure[i] = UNKNOWN;
    evidence->listed_processes = 0;
    read_pattern(wording->pattern, excerpt, length, evidence);

    /* Figures after the start of another such message are not this one's. */
    if (length > OPENING) {
        const char *next = memmem(excerpt->text + 1, length - 1, excerpt->text, OPENING);
        length = next ? (size_t)(next - excerpt->text) : length;
    }
    for (const char *const *detail = wording->details; detail && *detail; detail++)
        read_pattern(*detail, excerpt, length, evidence);
}
