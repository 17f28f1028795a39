/* figures.h: reads the numbers out of a message. */
#ifndef OVERSPILL_FIGURES_H
#define OVERSPILL_FIGURES_H

#include "cli/explain/wordings.h"

enum { EXCERPT_LENGTH = 2048 };

/* Squeezed text from the start of a message on. */
struct excerpt {
    size_t length;
    char text[EXCERPT_LENGTH];
    bool breaks[EXCERPT_LENGTH + 1];
};

/* Sets every figure of `evidence`, to UNKNOWN where the message does not give it. */
void figures_read(const struct wording *wording, const struct excerpt *excerpt,
                  struct evidence *evidence);

#endif
