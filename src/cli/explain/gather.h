/* gather.h: chooses the failure to explain among the wordings that a log matched, and adds what the
 * other matches tell of it. */
#ifndef OVERSPILL_GATHER_H
#define OVERSPILL_GATHER_H

#include "cli/explain/figures.h"

enum { LOOK_BACK = 128 };

/* A wording's last match in the log. */
struct match {
    const struct wording *wording;
    uint64_t start, end; /* in the squeezed log */
    size_t lead_length;
    char lead[LOOK_BACK]; /* the part of its line that comes before it */
    struct excerpt excerpt;
};

struct evidence gather(const struct match *const *matches, size_t count);

#endif
