/* print.h: a diagnosis as text, or as JSON. */
#ifndef OVERSPILL_PRINT_H
#define OVERSPILL_PRINT_H

#include <stdio.h>

#include "cli/explain/diagnosis.h"

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis);
void diagnosis_print_json(FILE *out, const struct diagnosis *diagnosis);

#endif
