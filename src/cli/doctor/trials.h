/* trials.h: runs doctor's proof on every card that CUDA can see, all at once. */
#ifndef OVERSPILL_TRIALS_H
#define OVERSPILL_TRIALS_H

#include "cli/doctor/proof.h"
#include "job/ledger/job.h"

struct trial {
    struct proof proof;
    enum policy policy;           /* that the library settled on */
    enum shortage_cause shortage; /* if it was refused memory */
    char said[1024];              /* the last line on its standard error, made printable */
};

/* Returns how many trials there were, at least one; `out[N]` is cuda:N. The library must be in
 * LD_PRELOAD. A proof that did not get to PROOF_DONE has its `failure` filled in. */
int trials_run(const struct options *options, unsigned timeout_seconds,
               struct trial out[LEDGER_CARDS]);

#endif
