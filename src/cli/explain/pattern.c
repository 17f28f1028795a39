#include "cli/explain/pattern.h"

#include <stdlib.h>

#include "base/say.h"

struct pattern pattern_compile(const char *source, bool anchored)
{
    uint32_t options = PCRE2_EXTENDED | PCRE2_CASELESS | (anchored ? PCRE2_ANCHORED : 0);
    struct pattern pattern = {0};
    PCRE2_SIZE offset;
    int error;

    pattern.code =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
    if (pattern.code)
        pattern.match = pcre2_match_data_create_from_pattern(pattern.code, NULL);
    if (!pattern.match) {
        say("cannot compile the pattern %s (error %d at %zu)", source, error, offset);
        abort();
    }
    (void)pcre2_jit_compile(pattern.code, PCRE2_JIT_COMPLETE);
    pattern.spans = pcre2_get_ovector_pointer(pattern.match);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
}

const PCRE2_SIZE *pattern_group(const struct pattern *pattern, const char *name)
{
    int group = pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
    PCRE2_SIZE length;

    if (group < 0 || pcre2_substring_length_bynumber(pattern->match, group, &length) != 0)
        return NULL;
    return &pattern->spans[2 * group];
}
