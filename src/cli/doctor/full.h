/* full.h: `overspill doctor --full`. It runs the steps that src/check/plan.c lists, trains a model
 * if PyTorch is there, and writes the report. */
#ifndef OVERSPILL_DOCTOR_FULL_H
#define OVERSPILL_DOCTOR_FULL_H

#include "cli/doctor/findings.h"

struct full;

/* Call it before the library goes into LD_PRELOAD, since most steps run without. The two minutes
 * start here. Says why and returns NULL if the report cannot be written. */
struct full *full_open(const char *report_path, unsigned timeout_seconds);

/* Goes on from the short test's findings, and puts its verdict into them. Frees `full`. False if
 * the report could not be written. */
bool full_check(struct full *full, struct findings *findings);

#endif
