/* fixes.h: fixes that the diagnoses of a log and of a job both give. */
#ifndef OVERSPILL_FIXES_H
#define OVERSPILL_FIXES_H

#include "cli/explain/diagnosis.h"

/* A log does not show the command that was run, so the commands that we print use this one. */
#define EXAMPLE_COMMAND "python train.py"

/* `trains`: the job may be training a model. */
void advise_smaller_job(struct diagnosis *out, bool trains);
void advise_finding_others(struct diagnosis *out);
void advise_checking_request(struct diagnosis *out);

#endif
