/* plain.h: a job under a plain LD_PRELOAD, where no `overspill run` stands above the processes and
 * they do its work themselves. Private to this folder. */
#ifndef OVERSPILL_PLAIN_H
#define OVERSPILL_PLAIN_H

#include "job/ledger/account.h"

/* The job is the process tree under the oldest ancestor that has the library preloaded. */
struct job plain_job(const struct options *options);

/* Opens the summary and, in the process that made the ledger, starts the recording. `snapshot`
 * is called from a thread of ours. */
void plain_start(const struct account *account, const struct options *options,
                 struct snapshot *(*snapshot)(void));

/* At exit: ends the recording, and the last process out gives the summary. */
void plain_end(struct account *account, bool quiet);

/* In a forked child. */
void plain_forget(void);

#endif
