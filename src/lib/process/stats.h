/* stats.h: what the Python package's stats() calls. */
#ifndef OVERSPILL_PROCESS_STATS_H
#define OVERSPILL_PROCESS_STATS_H

#include <stddef.h>

/* This process's figures as one JSON object. Returns its length, as snprintf does. It starts
 * nothing. If an OVERSPILL_* variable is bad, the object has only "error", which says why. */
__attribute__((visibility("default"))) size_t overspill_stats(char *json, size_t size);

#endif
