#include "job/output/recorder.h"

#include <stdlib.h>

uint64_t recorder_take(struct recording *recording, struct snapshot *snapshot)
{
    /* More often at first, so that a short job has a curve too. */
    uint64_t interval = snapshot->elapsed_ms < 10000 ? 100 : 250;

    record_sample(recording, snapshot);
    free(snapshot);
    return interval;
}
