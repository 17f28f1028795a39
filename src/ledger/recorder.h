/* recorder.h: feeds --record with snapshots of a job. */
#ifndef OVERSPILL_RECORDER_H
#define OVERSPILL_RECORDER_H

#include "ledger/options.h"
#include "record/record.h"

/* NULL if the option was not given. A bad path exits 125. */
struct recording *recorder_open(const struct options *options);

/* Records the snapshot and frees it. Returns the milliseconds until the next is due. */
uint64_t recorder_take(struct recording *recording, struct snapshot *snapshot);

#endif
