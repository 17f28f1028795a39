#include "ledger/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct recording *recorder_open(const struct options *options)
{
    if (!options->text[OPTION_RECORD])
        return NULL;
    struct recording *recording = record_open(options->text[OPTION_RECORD]);
    if (!recording)
        options_refuse(options, OPTION_RECORD, strerror(errno));
    return recording;
}

uint64_t recorder_take(struct recording *recording, struct snapshot *snapshot)
{
    /* More often at first, so that a short job has a curve too. */
    uint64_t interval = snapshot->elapsed_ms < 10000 ? 100 : 250;

    record_sample(recording, snapshot);
    free(snapshot);
    return interval;
}
