#include "cli/explain/gather.h"

#include <string.h>

#include "base/size.h"
#include "cli/explain/pattern.h"

/* Distances in squeezed characters. */
enum {
    REST_OF_LINE = 160,
    /* A harmless message may tell of the failed allocation a few lines before it says that it is
     * harmless, but hardly after. */
    BEFORE_HARMLESS = 300,
    AFTER_HARMLESS = 60,
    /* One failure with its traceback, or with a program's own details. */
    SAME_FAILURE = EXCERPT_LENGTH,
    SAME_MESSAGE = 200,
};

struct matches {
    const struct match *const *all;
    size_t count;
};

#define EACH_MATCH(it, matches)                                   \
    for (const struct match *const *it##_at = (matches).all, *it; \
         it##_at < (matches).all + (matches).count && (it = *it##_at); it##_at++)

static bool is_gpu_failure(enum event event)
{
    return event == EVENT_GPU_SUSPECTED || event == EVENT_GPU ||
           (event >= EVENT_GPU_SIZED && event <= EVENT_GPU_FIGURES);
}

static bool are_within(const struct match *one, const struct match *other, uint64_t distance)
{
    return one->start < other->end + distance && other->start < one->end + distance;
}

static bool line_has(const struct match *match, const char *words)
{
    char line[LOOK_BACK + REST_OF_LINE];
    size_t length = 0;
    struct pattern pattern = pattern_compile(words, false);

    while (length < REST_OF_LINE && length < match->excerpt.length &&
           (length < match->end - match->start || !match->excerpt.breaks[length]))
        length++;
    memcpy(line, match->lead, match->lead_length);
    memcpy(line + match->lead_length, match->excerpt.text, length);
    bool found = pattern_find(&pattern, line, match->lead_length + length, 0);
    pattern_free(&pattern);
    return found;
}

/* Warnings and unrelated errors that we know use the same words as failures do. */
static bool is_part_of_harmless(const struct match *match, struct matches matches)
{
    EACH_MATCH(other, matches)
    {
        const struct wording *known = other->wording;
        bool warns = known->event == EVENT_WARNING;

        if (!warns && known->event != EVENT_OTHER_ERROR)
            continue;
        if (match->wording->event <= EVENT_GPU && are_within(match, other, 0) && match != other)
            return true;
        if (warns && match->wording->general && match->end + BEFORE_HARMLESS > other->start &&
            match->start < other->end + AFTER_HARMLESS)
            return true;
    }
    return false;
}

/* Programs also print what they need and what there is when all is well. */
static bool states_enough(const struct match *match)
{
    struct evidence read;

    figures_read(match->wording, &match->excerpt, &read);
    return read.figure[FIGURE_REQUEST] <= read.figure[FIGURE_FREE] ||
           read.figure[FIGURE_REQUEST] <= read.figure[FIGURE_CAPACITY] ||
           !line_has(match, "mem | vram | gpu | device") || line_has(match, "disk | warn | info");
}

/* A general wording is about the memory that its line names. If that names none, the wording's own
 * event is the best guess. */
static enum event event_of(const struct match *match, struct matches matches)
{
    const struct wording *wording = match->wording;

    if (wording->event > EVENT_OTHER_ERROR && is_part_of_harmless(match, matches))
        return EVENT_NONE;
    if (!wording->general)
        return wording->event;
    if (wording->source == SOURCE_SIZE_CHECK && states_enough(match))
        return EVENT_NONE;
    if (line_has(match, wording_of_host))
        return line_has(match, wording_of_gpu) ? wording->event : EVENT_ENOMEM;
    return line_has(match, wording_of_gpu) ? EVENT_GPU_SUSPECTED : wording->event;
}

/* Of two with the same event, the wording that names its program wins, then one that we know to the
 * letter, then the later one. */
static bool outranks(const struct match *match, const struct match *best)
{
    const struct wording *one = match->wording, *other = best->wording;

    if ((one->source == SOURCE_ANY) != (other->source == SOURCE_ANY))
        return other->source == SOURCE_ANY;
    if (one->general != other->general)
        return other->general;
    return match->end >= best->end;
}

/* One failure is often told in several lines, each with a part of the facts. */
static void add_figures(struct evidence *evidence, const struct match *best,
                        const struct match *match, enum event event)
{
    bool both_gpu = is_gpu_failure(evidence->event) && is_gpu_failure(event);
    struct evidence more;

    if (evidence->event == EVENT_HOST && is_gpu_failure(event) && event >= EVENT_GPU_SIZED)
        evidence->clues |= CLUE_GPU_FAILED_TOO;
    if (both_gpu && evidence->source == SOURCE_TENSORFLOW && match->wording->source == SOURCE_JAX)
        evidence->source = SOURCE_JAX;
    if (!are_within(match, best, match->wording->general ? SAME_MESSAGE : SAME_FAILURE) ||
        (!both_gpu && event != evidence->event) || evidence->event == EVENT_GPU_FIGURES)
        return;
    if (both_gpu && evidence->source == SOURCE_ANY && match->wording->source == SOURCE_SIZE_CHECK)
        evidence->source = SOURCE_SIZE_CHECK;
    figures_read(match->wording, &match->excerpt, &more);
    if (evidence->figure[FIGURE_GPU] == UNKNOWN)
        evidence->figure[FIGURE_GPU] = more.figure[FIGURE_GPU];
    if (evidence->figure[FIGURE_REQUEST] == UNKNOWN)
        evidence->figure[FIGURE_REQUEST] = more.figure[FIGURE_REQUEST];
}

/* Programs list every interface and card that they find, so a name counts only near the failure,
 * and not against a failure that names CUDA itself. The exception is AMD's copy of CUDA, whose
 * messages may keep that word. */
static enum api api_of(const struct match *best, struct matches matches)
{
    bool names_cuda = line_has(best, wording_of_cuda);
    enum api api = names_cuda ? API_CUDA : best->wording->api;

    EACH_MATCH(match, matches)
    {
        enum api named = match->wording->api;
        bool counts = names_cuda ? named == API_AMD && are_within(match, best, SAME_MESSAGE)
                                 : named == API_CUDA || are_within(match, best, SAME_FAILURE);
        if (counts && named > api)
            api = named;
    }
    return api;
}

static void add_clues(struct evidence *evidence, const struct match *best, struct matches matches)
{
    /* These are lines of the failure's own traceback, which comes before it. */
    const unsigned of_traceback = CLUE_OPTIMIZER | CLUE_PINNING;

    EACH_MATCH(match, matches)
    {
        bool in_traceback =
            best && match->start < best->end && are_within(match, best, SAME_FAILURE);

        if (!match->wording->event || match == best)
            evidence->clues |= match->wording->clue & (in_traceback ? ~0U : ~of_traceback);
        if (match->wording->program > evidence->program)
            evidence->program = match->wording->program;
    }
}

/* "Asked for 4 GB, but the allocation failed": the size may stand before the words that matched. */
static int64_t request_in_whole_line(const struct match *match)
{
    struct excerpt line = {.length = match->lead_length + (match->end - match->start)};
    struct evidence read;

    line.length = smaller(line.length, EXCERPT_LENGTH);
    memcpy(line.text, match->lead, match->lead_length);
    memcpy(line.text + match->lead_length, match->excerpt.text, line.length - match->lead_length);
    figures_read(match->wording, &line, &read);
    return read.figure[FIGURE_REQUEST];
}

struct evidence gather(const struct match *const *all, size_t count)
{
    struct matches matches = {all, count};
    struct evidence evidence = {0};
    const struct match *best = NULL;

    for (int i = 0; i < FIGURES; i++)
        evidence.figure[i] = UNKNOWN;
    EACH_MATCH(match, matches)
    {
        enum event event = event_of(match, matches);

        if (event > evidence.event || (best && event == evidence.event && outranks(match, best))) {
            evidence.event = event;
            best = match;
        }
    }
    add_clues(&evidence, best, matches);
    if (!best)
        return evidence;

    evidence.source = best->wording->source;
    evidence.api = api_of(best, matches);
    evidence.guessed = evidence.event == EVENT_GPU_SUSPECTED ||
                       (best->wording->general && evidence.event != best->wording->event);
    figures_read(best->wording, &best->excerpt, &evidence);
    EACH_MATCH(match, matches)
    if (match != best)
        add_figures(&evidence, best, match, event_of(match, matches));
    if (best->wording->general && evidence.figure[FIGURE_REQUEST] == UNKNOWN)
        evidence.figure[FIGURE_REQUEST] = request_in_whole_line(best);
    /* CUDA has one error for a full card and for RAM that it cannot pin. */
    if (evidence.event == EVENT_GPU && evidence.clues & CLUE_PINNING) {
        evidence.event = EVENT_PINNED;
        evidence.guessed = true;
    }
    return evidence;
}
