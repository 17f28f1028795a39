/* page.h: the report as one HTML page. It has no script and loads nothing. */
#ifndef OVERSPILL_PAGE_H
#define OVERSPILL_PAGE_H

#include "cli/report/history.h"

void page_write(FILE *out, const struct history *history);

#endif
