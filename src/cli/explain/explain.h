/* explain.h: what the overspill command calls. */
#ifndef OVERSPILL_EXPLAIN_H
#define OVERSPILL_EXPLAIN_H

#include "job/ledger/options.h"
#include "job/ledger/snapshot.h"

/* overspill explain [--json] [FILE|-] */
int explain_main(int argc, char **argv);

/* Says on standard error why the job was last refused memory, and what to do. Prints nothing for
 * a job that succeeded or was never refused. */
void explain_job(const struct snapshot *snapshot, const struct options *options,
                 struct job_end end);

#endif
