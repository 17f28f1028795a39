/* pattern.h: a compiled PCRE2 pattern with its match data. Case and spaces in it are ignored. */
#ifndef OVERSPILL_PATTERN_H
#define OVERSPILL_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    PCRE2_SIZE *spans; /* start and end of the last match, then of each group */
};

/* Our patterns are constants, so one that does not compile ends the program. */
struct pattern pattern_compile(const char *source, bool anchored);
void pattern_free(struct pattern *pattern);

static inline bool pattern_find(const struct pattern *pattern, const void *text, size_t length,
                                size_t from)
{
    return pcre2_match(pattern->code, text, length, from, 0, pattern->match, NULL) > 0;
}

/* The start and end of a named group in the last match, or NULL if it took no part. */
const PCRE2_SIZE *pattern_group(const struct pattern *pattern, const char *name);

#endif
