/* scan.h: finds the failure in a log of any size, in one pass and in fixed memory. */
#ifndef OVERSPILL_SCAN_H
#define OVERSPILL_SCAN_H

#include <stddef.h>

#include "cli/explain/evidence.h"

struct scanner;

/* NULL if there is no memory for one. */
struct scanner *scanner_open(void);
void scanner_close(struct scanner *scanner);

/* How the log is cut into pieces does not change the result. */
void scanner_feed(struct scanner *scanner, const void *bytes, size_t length);

/* Ends the log. The scanner is then ready for another. */
struct evidence scanner_finish(struct scanner *scanner);

#endif
