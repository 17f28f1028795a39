/* verdict.h: the one thing to take from a recording: how far the job is over its card. */
#ifndef OVERSPILL_VERDICT_H
#define OVERSPILL_VERDICT_H

#include "cli/report/history.h"

/* Holds none of the user's text. */
struct verdict {
    char headline[128];
    char reason[768];
};

struct verdict verdict_of(const struct history *history);

#endif
