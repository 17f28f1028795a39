/* advice.h: puts the cause that a log shows into words, and ranks the fixes. */
#ifndef OVERSPILL_ADVICE_H
#define OVERSPILL_ADVICE_H

#include "cli/explain/judge.h"

/* A log does not show the command that was run, so the commands that we print use this one. */
#define EXAMPLE_COMMAND "python train.py"

void advise(const struct evidence *evidence, struct diagnosis *out);

/* The part of `advise` for a failure on the card. `out` has its cause and figures already. */
void advise_gpu(const struct evidence *evidence, const struct card *card, struct diagnosis *out);

/* Fixes that the diagnosis of a running job gives too. */
void advise_smaller_batch(struct diagnosis *out);
void advise_finding_others(struct diagnosis *out);
void advise_checking_request(struct diagnosis *out);

#endif
