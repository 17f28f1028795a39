/* recorder.h: feeds --record with snapshots of a job. */
#ifndef OVERSPILL_RECORDER_H
#define OVERSPILL_RECORDER_H

#include "job/output/record.h"

/* Records the snapshot and frees it. Returns the milliseconds until the next is due. */
uint64_t recorder_take(struct recording *recording, struct snapshot *snapshot);

#endif
