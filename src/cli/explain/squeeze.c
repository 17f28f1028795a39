#include "cli/explain/squeeze.h"

#include <ctype.h>
#include <string.h>

enum {
    ESCAPE = 0x1b,
    LONGEST_ESCAPE = 256,
    LONGEST_PREFIX = 512,
    /* A shorter line was not wrapped, so the next one's prefix splits no phrase. Not looking for
     * it keeps a log of very short lines fast. */
    SHORTEST_WRAP = 32,
};

#define CLOCK "\\d\\d:\\d\\d:\\d\\d (?:[.,]\\d++)?"

/* What launchers, loggers and containers put before each line. A wrapped message may go on with
 * "(GPU 0;" or "0: cudaMalloc failed", so none of these takes just any parenthesis or number. */
static const char prefixes[] =
    "(?: [\\ \\t>|]*+ (?:"
    /* [rank0]:  [1,0]<stderr>:  [worker.py:12]  [pod/trainer-0/main] */
    "  \\[ [^]\\n]{1,80}+ \\] (?: <std...> )? :?"
    /* (Worker_TP0 pid=7) */
    "| \\( [^()\\n]{0,60}? pid=\\d++ [^()\\n]{0,40}+ \\)"
    /* ERROR 08-04 16:02:11   2024-05-02T08:11:03.114Z   May  2 08:11:03 host unit[7]: */
    "| (?-i: ERROR | WARNING | INFO | CRITICAL ) \\ ++ (?= [\\d[] )"
    "| \\[? (?: (?:\\d{4}[-/])? \\d\\d[-/]\\d\\d [T\\ ] )? " CLOCK
    " (?: Z | [+-]\\d\\d:?\\d\\d )? \\]?"
    "     (?: \\ std(?:err|out) \\ [FP] )?"
    "| [a-z]{3} \\ ++ \\d\\d? \\ " CLOCK " \\ \\S++ \\ [^\\s:]++ :"
    /* trainer-1 |   node12:   3:   pytest's E   - root - ERROR - */
    "| [a-z][\\w.-]*+ (?: \\ ++ \\| (?! \\ *+ \\n ) | (?<=\\d) : (?=\\ ) )"
    "| \\d{1,4} : \\ (?! cuda | hip ) | (?-i: E ) \\ {3}"
    "| -\\ (?: [\\w.]++ \\ -\\ )? (?-i: ERROR | WARNING | INFO | CRITICAL ) \\ -"
    /* a progress bar */
    "| (?: [a-z][\\w\\ /]{0,40}+ : \\ *+ )? \\d{1,3} %\\| [^|\\n]*+ \\| [^[\\n]{0,40}+"
    "     \\[ [^]\\n]*+ \\]"
    /* what lies between two lines of a Docker log, or of a notebook */
    "| \", \\ ? \"stream\" [^}\\n]*+ \\} \\s*+ | \\{\"log\": \\ ? \" | \", \\s*+ \""
    ") )++";

void squeezer_open(struct squeezer *squeezer)
{
    memset(squeezer, 0, sizeof *squeezer);
    squeezer->prefix = pattern_compile(prefixes, true);
    for (int c = 1; c < 128; c++)
        if (isalnum(c) || strchr(".,:;()[]/=-", c))
            squeezer->kept[c] = (unsigned char)tolower(c);
    squeezer->line_start = true;
}

void squeezer_close(struct squeezer *squeezer)
{
    pattern_free(&squeezer->prefix);
}

/* The text that one escape may span. It ends in a zero, as far as `at` can tell. */
struct span {
    const unsigned char *start;
    size_t length;
};

static unsigned char at(struct span span, size_t index)
{
    return index < span.length ? span.start[index] : 0;
}

/* The end of a terminal's control sequence, given where the text after its ESC starts. */
static size_t control_end(struct span span, size_t index)
{
    if (at(span, index) == '(') /* the character set */
        return index + 2;
    if (at(span, index) == ']') { /* a title or a link */
        while (at(span, index) >= ' ' && at(span, index) != '\\')
            index++;
        return index;
    }
    if (at(span, index) != '[')
        return index;
    for (index++; at(span, index) >= '0' && at(span, index) <= '?';)
        index++;
    return index + (at(span, index) >= '@');
}

/* The value of `count` digits, or -1. */
static int digits(struct span span, size_t index, size_t count, int base)
{
    int value = 0;

    for (; count > 0; count--, index++) {
        unsigned char c = at(span, index);
        if (!isxdigit(c))
            return -1;
        value = value * base + (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return value;
}

/* JSON's and Python's escapes, however many times they were applied. */
static size_t read_backslash(struct span span, int *meaning)
{
    size_t index = 1;

    while (at(span, index) == '\\')
        index++;
    switch (at(span, index)) {
    case 'n':
    case 'r':
        *meaning = '\n';
        return index + 1;
    case 't':
        *meaning = ' ';
        return index + 1;
    case 'u':
        *meaning = digits(span, index + 1, 4, 16);
        return *meaning < 0 ? index : index + 5;
    case 'x':
        *meaning = digits(span, index + 1, 2, 16);
        return *meaning < 0 ? index : index + 3;
    case '0':
        *meaning = digits(span, index, 3, 8);
        return *meaning < 0 ? index : index + 3;
    default:
        return index;
    }
}

/* Reads what starts with a byte that may open an escape, and returns its length. */
static size_t read_escape(struct span span, int *meaning)
{
    size_t end = 1;

    *meaning = span.start[0];
    switch (span.start[0]) {
    case '\r':
        *meaning = '\n';
        break;
    case '\\':
        end = read_backslash(span, meaning);
        break;
    case '^': /* ESC, as cat -v shows it */
        if (at(span, 1) == '[')
            *meaning = ESCAPE, end = 2;
        break;
    case '#': /* ESC, as syslog stores it */
        if (digits(span, 1, 3, 8) == ESCAPE)
            *meaning = ESCAPE, end = 4;
        break;
    case '[': /* a colour whose ESC was lost in pasting */
        while (isdigit(at(span, end)) || at(span, end) == ';')
            end++;
        if (end == 1 || at(span, end) != 'm')
            return 1;
        *meaning = -1;
        return end + 1;
    case '&': /* &nbsp; &#39; */
        while (end < 7 && (isalnum(at(span, end)) || at(span, end) == '#'))
            end++;
        *meaning = ' ';
        return at(span, end) == ';' ? end + 1 : 1;
    default:
        break;
    }
    if (*meaning != ESCAPE)
        return end;
    *meaning = -1;
    end = control_end(span, end);
    return end < span.length ? end : span.length;
}

static size_t consume(unsigned char *buffer, size_t length, size_t used)
{
    memmove(buffer, buffer + used, length - used);
    return length - used;
}

/* Where to stop so that whatever starts before that point can be read whole. */
static size_t safe_end(size_t length, size_t longest, bool last)
{
    return last ? length : length > longest ? length - longest : 0;
}

/* Every message is ASCII. Keeping only that reads UTF-8, UTF-16 and any code page alike. */
static void take_ascii(struct squeezer *squeezer, const unsigned char *bytes, size_t length)
{
    unsigned char *out = squeezer->raw + squeezer->raw_length;

    for (size_t i = 0; i < length; i++) {
        unsigned char c = bytes[i];

        *out = c;
        out += c > 0 && c < 128;
    }
    squeezer->raw_length = out - squeezer->raw;
}

static void undo_escapes(struct squeezer *squeezer, bool last)
{
    static const bool may_open_escape[256] = {
        ['\r'] = true, [ESCAPE] = true, ['\\'] = true, ['^'] = true,
        ['#'] = true,  ['['] = true,    ['&'] = true};
    const unsigned char *raw = squeezer->raw;
    unsigned char *out = squeezer->plain + squeezer->plain_length;
    size_t length = squeezer->raw_length, end = safe_end(length, LONGEST_ESCAPE, last), i = 0;

    while (i < end) {
        if (!may_open_escape[raw[i]]) {
            *out++ = raw[i++];
            continue;
        }
        struct span span = {raw + i, length - i < LONGEST_ESCAPE ? length - i : LONGEST_ESCAPE};
        int meaning;
        i += read_escape(span, &meaning);
        if (meaning > 0 && meaning < 128)
            *out++ = (unsigned char)meaning;
    }
    squeezer->plain_length = out - squeezer->plain;
    squeezer->raw_length = consume(squeezer->raw, length, i);
}

static size_t prefix_length(const struct squeezer *squeezer, size_t start)
{
    size_t left = squeezer->plain_length - start;

    if (!pattern_find(&squeezer->prefix, squeezer->plain + start,
                      left < LONGEST_PREFIX ? left : LONGEST_PREFIX, 0))
        return 0;
    return squeezer->prefix.spans[1];
}

/* Appends the kept characters of plain[from, to) and returns the new length. Line ends are noted
 * only if `breaks` is given. No branch depends on the text: it would be mispredicted at each space.
 */
static inline size_t keep(const struct squeezer *squeezer, size_t from, size_t to, char *text,
                          bool *breaks, size_t length)
{
#pragma GCC unroll 4
    for (size_t i = from; i < to; i++) {
        unsigned char c = squeezer->plain[i], kept = squeezer->kept[c];

        if (breaks)
            breaks[length] |= c == '\n';
        text[length] = (char)kept;
        length += kept != 0;
    }
    return length;
}

static size_t join_lines(struct squeezer *squeezer, bool last, char *text, bool *breaks)
{
    const unsigned char *plain = squeezer->plain;
    size_t end = safe_end(squeezer->plain_length, LONGEST_PREFIX, last), i = 0, length = 0;

    while (i < end) {
        if (squeezer->line_start) {
            while (i < end && plain[i] == '\n')
                i++;
            if (i == end)
                break;
            size_t prefix = prefix_length(squeezer, i);
            squeezer->unwrapped = prefix < SHORTEST_WRAP ? SHORTEST_WRAP - prefix : 0;
            i += prefix;
        }
        size_t left = i < end ? end - i : 0;
        size_t skip = squeezer->unwrapped < left ? squeezer->unwrapped : left;
        const unsigned char *newline = memchr(plain + i + skip, '\n', left - skip);
        size_t next = newline ? (size_t)(newline - plain) + 1 : i + left;

        length = keep(squeezer, i, i + skip, text, breaks, length);
        length = keep(squeezer, i + skip, next, text, NULL, length);
        breaks[length] |= newline != NULL;
        squeezer->unwrapped -= skip;
        squeezer->line_start = newline;
        i = next;
    }
    breaks[length] |= last;
    squeezer->line_start |= last;
    squeezer->plain_length = consume(squeezer->plain, squeezer->plain_length, i);
    return length;
}

size_t squeeze(struct squeezer *squeezer, const void *bytes, size_t length, bool last, char *text,
               bool *breaks)
{
    take_ascii(squeezer, bytes, length);
    undo_escapes(squeezer, last);
    return join_lines(squeezer, last, text, breaks);
}
