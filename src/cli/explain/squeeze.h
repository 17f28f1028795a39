/* squeeze.h: reduces a log to the characters that carry its meaning.
 *
 * Colour codes, escapes, line prefixes, progress bars, quotes, underscores and all white space go,
 * and letters become lower case. So "[rank0]: CUDA out of\r\n[rank0]: mem\nory" and
 * "CUDA_OUT_OF_MEMORY" both read "cudaoutofmemory", and one pattern matches a message however it
 * was wrapped or pasted. Memory use is fixed, whatever the length of a line. */
#ifndef OVERSPILL_SQUEEZE_H
#define OVERSPILL_SQUEEZE_H

#include <stdbool.h>
#include <stddef.h>

#include "cli/explain/pattern.h"

enum {
    SQUEEZE_BLOCK = 64 << 10, /* the most that one call takes */
    SQUEEZE_HELD = 1 << 10,   /* the most that it holds back for the next call */
    SQUEEZE_OUTPUT = SQUEEZE_BLOCK + SQUEEZE_HELD + 16, /* the search reads 8 bytes at a time */
};

struct squeezer {
    struct pattern prefix;
    unsigned char kept[256]; /* a byte's squeezed form, or 0 */
    size_t raw_length, plain_length;
    size_t
        unwrapped; /* for this many bytes more, a line end is not followed by a look for a prefix */
    bool line_start;
    unsigned char raw[SQUEEZE_OUTPUT], plain[SQUEEZE_OUTPUT];
};

void squeezer_open(struct squeezer *squeezer);
void squeezer_close(struct squeezer *squeezer);

/* Writes squeezed text to `text` and returns its length. Sets breaks[i] where a line ended just
 * before text[i], and never clears one. Both need room for SQUEEZE_OUTPUT. */
size_t squeeze(struct squeezer *squeezer, const void *bytes, size_t length, bool last, char *text,
               bool *breaks);

#endif
