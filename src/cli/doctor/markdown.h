/* markdown.h: writes what programs printed into a report that is meant to be made public. */
#ifndef OVERSPILL_DOCTOR_MARKDOWN_H
#define OVERSPILL_DOCTOR_MARKDOWN_H

#include <stdio.h>

/* Writes the text as an indented block, so that it stays text. Paths, and the names of the user and
 * of the computer, are replaced with words in angle brackets. */
void markdown_block(FILE *out, const char *text);

#endif
