/* wordings.h: how each program words its errors. The patterns match squeezed text (squeeze.h).
 * A named group gives the figure of that name (figures.c). */
#ifndef OVERSPILL_WORDINGS_H
#define OVERSPILL_WORDINGS_H

#include <stddef.h>

#include "cli/explain/evidence.h"

struct wording {
    /* Starts with at least four plain letters: the search looks for those first. */
    const char *pattern;
    enum event event;
    enum source source;
    const char *after;          /* a pattern that the text just before must hold */
    const char *const *details; /* patterns for figures in the text that follows; ends in NULL */
    enum api api;
    enum program_id program;
    unsigned clue;
    bool general; /* any program might say this, about any memory: see gather.c */
    bool ends_line;
    bool also_in_prose; /* tips and source code use these words too: see wording_prose */
};

extern const struct wording wordings[];
extern const size_t wording_count;

/* Matches the start of a line that goes on to mention an error without reporting one. */
extern const char wording_prose[];

/* Words that tell which memory a general wording is about, and that show a program using CUDA. */
extern const char wording_of_gpu[], wording_of_host[], wording_of_cuda[];

#endif
