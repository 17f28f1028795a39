/* job.h: the diagnosis of a job that ran under overspill, from the ledger's figures. */
#ifndef OVERSPILL_EXPLAIN_JOB_H
#define OVERSPILL_EXPLAIN_JOB_H

#include "job/ledger/options.h"
#include "job/ledger/snapshot.h"

/* Says on standard error why a job that failed was refused memory, and what to do. If it was never
 * refused any, gives at most a hint. `command` ends in NULL. */
void explain_job(const struct snapshot *snapshot, const struct options *options,
                 char *const *command, struct job_end end);

#endif
