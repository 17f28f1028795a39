/* standalone.h: a job under a plain LD_PRELOAD, where no `overspill run` stands above the processes
 * and they do its work themselves. Private to this folder. */
#ifndef OVERSPILL_STANDALONE_H
#define OVERSPILL_STANDALONE_H

#include "job/ledger/account.h"

/* The job is the process tree under the oldest ancestor that has the library preloaded. */
struct job standalone_job(const struct options *options);

/* Opens the summary and, in the process that made the ledger, starts the recording. `snapshot`
 * is called from a thread of ours. */
void standalone_start(const struct account *account, const struct options *options,
                      struct snapshot *(*snapshot)(void));

/* At exit: ends the recording, and the last process out gives the summary. */
void standalone_end(struct account *account, bool quiet);

/* In a forked child. */
void standalone_forget(void);

#endif
