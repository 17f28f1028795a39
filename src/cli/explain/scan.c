#include "cli/explain/scan.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/explain/gather.h"
#include "cli/explain/squeeze.h"

enum {
    BATCH = 64 << 10, /* text is searched once there is this much */
    TEXT_ROOM = LOOK_BACK + EXCERPT_LENGTH + BATCH + SQUEEZE_OUTPUT,
    SLOT_BITS = 14,
    KEY_ROOM = 48,
};

/* The search for one wording. Trying every pattern everywhere would be far too slow, so a pattern
 * is tried only where its opening letters, the key, stand. */
struct search {
    char key[KEY_ROOM];
    size_t key_length;
    uint64_t mask; /* the bits of the key's first eight bytes that are in use */
    uint8_t next;  /* the next search in the same slot, counted from 1 */
    const struct wording *wording;
    struct pattern pattern, after;
    struct match match; /* the last one; its `end` is 0 without one */
};

struct scanner {
    struct squeezer squeezer;
    struct pattern prose;
    uint8_t slots[1 << SLOT_BITS]; /* the first search for four letters, counted from 1 */
    uint64_t dropped;              /* text that came before text[0] */
    size_t searched, length;
    char text[TEXT_ROOM];
    bool breaks[TEXT_ROOM];
    bool has_text;
    struct search searches[];
};

static uint64_t eight_bytes(const char *text)
{
    uint64_t bytes;

    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

static unsigned slot_of(const char *text)
{
    return (uint32_t)eight_bytes(text) * UINT32_C(2654435761) >> (32 - SLOT_BITS);
}

static void add_search(struct scanner *scanner, size_t index)
{
    struct search *search = &scanner->searches[index];
    const char *c = wordings[index].pattern;

    for (; (isalnum(*c) || (*c && strchr(" :-", *c))) && search->key_length < KEY_ROOM; c++)
        if (*c != ' ')
            search->key[search->key_length++] = *c;
    if (*c == '?') /* The last letter is optional. */
        search->key[--search->key_length] = '\0';
    assert(search->key_length >= sizeof(uint32_t) && index < UINT8_MAX);

    search->mask =
        search->key_length < 8 ? (UINT64_C(1) << 8 * search->key_length) - 1 : UINT64_MAX;
    search->wording = &wordings[index];
    search->pattern = pattern_compile(search->wording->pattern, true);
    if (search->wording->after)
        search->after = pattern_compile(search->wording->after, false);
    search->next = scanner->slots[slot_of(search->key)];
    scanner->slots[slot_of(search->key)] = (uint8_t)(index + 1);
}

struct scanner *scanner_open(void)
{
    struct scanner *scanner = calloc(1, sizeof *scanner + wording_count * sizeof(struct search));

    if (!scanner)
        return NULL;
    squeezer_open(&scanner->squeezer);
    scanner->prose = pattern_compile(wording_prose, false);
    for (size_t i = 0; i < wording_count; i++)
        add_search(scanner, i);
    return scanner;
}

void scanner_close(struct scanner *scanner)
{
    for (size_t i = 0; i < wording_count; i++) {
        pattern_free(&scanner->searches[i].pattern);
        pattern_free(&scanner->searches[i].after);
    }
    pattern_free(&scanner->prose);
    squeezer_close(&scanner->squeezer);
    free(scanner);
}

/* Where the line that holds `at` starts, or LOOK_BACK before it if the line is longer. */
static size_t line_start(const struct scanner *scanner, size_t at)
{
    size_t from = at > LOOK_BACK ? at - LOOK_BACK : 0;
    const bool *line_break = memrchr(scanner->breaks + from, true, at - from + 1);

    return line_break ? (size_t)(line_break - scanner->breaks) : from;
}

/* Whether the words before `at` are those that the wording needs, and not those of a tip. */
static bool context_fits(const struct scanner *scanner, const struct search *search, size_t at)
{
    size_t from = at > LOOK_BACK ? at - LOOK_BACK : 0, line = line_start(scanner, at);
    /* A word that ends its line is judged by that line; others may have been wrapped. */
    size_t start = search->wording->ends_line ? line : from;

    if (search->after.code && !pattern_find(&search->after, scanner->text + start, at - start, 0))
        return false;
    return !(search->wording->also_in_prose || search->wording->general) ||
           !pattern_find(&scanner->prose, scanner->text + from, at - from, 0) ||
           (from + scanner->prose.spans[0] < line && !search->wording->after);
}

static void try_search(const struct scanner *scanner, struct search *search, size_t at)
{
    size_t left = scanner->length - at, length = left < EXCERPT_LENGTH ? left : EXCERPT_LENGTH;

    if (left < search->key_length ||
        memcmp(scanner->text + at, search->key, search->key_length) != 0 ||
        !pattern_find(&search->pattern, scanner->text, at + length, at))
        return;
    size_t end = search->pattern.spans[1];
    if ((search->wording->ends_line && !scanner->breaks[end]) || !context_fits(scanner, search, at))
        return;
    struct match *match = &search->match;
    match->wording = search->wording;
    match->start = scanner->dropped + at;
    match->end = scanner->dropped + end;
    match->lead_length = at - line_start(scanner, at);
    memcpy(match->lead, scanner->text + at - match->lead_length, match->lead_length);
    match->excerpt.length = length;
    memcpy(match->excerpt.text, scanner->text + at, length);
    memcpy(match->excerpt.breaks, scanner->breaks + at, length + 1);
}

/* Only a wording's last match counts. Going backwards finds it first, so that a log which repeats
 * an error a million times is as quick to read as any other. */
static void search_to(struct scanner *scanner, size_t end)
{
    size_t from = scanner->searched;
    uint64_t batch_start = scanner->dropped + from;

    for (size_t at = end; at-- > from;) {
        for (unsigned next = scanner->slots[slot_of(scanner->text + at)]; next;) {
            struct search *search = &scanner->searches[next - 1];
            if ((eight_bytes(scanner->text + at) & search->mask) == eight_bytes(search->key) &&
                (!search->match.end || search->match.start < batch_start))
                try_search(scanner, search, at);
            next = search->next;
        }
    }
    scanner->searched = end;
}

static void drop_searched(struct scanner *scanner)
{
    size_t drop = scanner->searched - LOOK_BACK, keep = scanner->length - drop;

    memmove(scanner->text, scanner->text + drop, keep);
    memmove(scanner->breaks, scanner->breaks + drop, keep + 1);
    memset(scanner->breaks + keep + 1, false, drop);
    scanner->dropped += drop;
    scanner->searched -= drop;
    scanner->length = keep;
}

static void append(struct scanner *scanner, const void *bytes, size_t length, bool last)
{
    scanner->length += squeeze(&scanner->squeezer, bytes, length, last,
                               scanner->text + scanner->length, scanner->breaks + scanner->length);
}

void scanner_feed(struct scanner *scanner, const void *bytes, size_t length)
{
    /* A log in another script has nothing left once it is squeezed, but it is not empty. */
    for (size_t i = 0; i < length && !scanner->has_text; i++)
        scanner->has_text = !strchr(" \t\r\n\xef\xbb\xbf\xff\xfe", ((const char *)bytes)[i]);
    for (size_t done = 0; done < length; done += SQUEEZE_BLOCK) {
        size_t left = length - done;
        append(scanner, (const char *)bytes + done, left < SQUEEZE_BLOCK ? left : SQUEEZE_BLOCK,
               false);
        if (scanner->length >= BATCH + EXCERPT_LENGTH) {
            search_to(scanner, scanner->length - EXCERPT_LENGTH);
            drop_searched(scanner);
        }
    }
}

struct evidence scanner_finish(struct scanner *scanner)
{
    const struct match *matches[UINT8_MAX];
    size_t count = 0;

    append(scanner, "", 0, true);
    search_to(scanner, scanner->length);
    for (size_t i = 0; i < wording_count; i++)
        if (scanner->searches[i].match.end)
            matches[count++] = &scanner->searches[i].match;
    struct evidence evidence = gather(matches, count);
    evidence.clues |= scanner->has_text ? CLUE_HAS_TEXT : 0;

    for (size_t i = 0; i < wording_count; i++)
        scanner->searches[i].match.end = 0;
    scanner->has_text = false;
    memset(scanner->breaks, false, scanner->length + 1);
    scanner->dropped = scanner->searched = scanner->length = 0;
    return evidence;
}
