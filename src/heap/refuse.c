#include "heap/refuse.h"

#include <stdlib.h>
#include <string.h>

#include "heap/capture.h"

/* Once a job has spilled, its demand must grow by this much before it is refused again. */
#define NEW_DEMAND (512 * MIB)
/* Each refusal raises the mark by at least this, so that a steady job settles even if its cache
 * needs more than its tensors do. */
#define LEAST_RISE (256 * MIB)

static _Thread_local struct {
    bool will_retry; /* the current caller does, when refused */
    bool refused;    /* the current request */
    bool retrying;   /* since a refusal */
} thread;

static bool caches(void)
{
    const char *off = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");

    return !off || strcmp(off, "0") == 0;
}

void refuse_note_caller(enum caller caller)
{
    thread.will_retry = caller == CALLER_PYTORCH_CACHE && caches();
    thread.refused = false;
}

bool refuse_first(struct card *card, size_t bytes, bool could_spill)
{
    size_t demand = card->bytes[TIER_VRAM] + card->bytes[TIER_HOST] + bytes;

    if (!thread.will_retry || thread.refused || capture_any())
        return thread.refused;
    if (thread.retrying) {
        if (could_spill && card->high_water < demand)
            card->high_water = demand;
        return false;
    }
    if (could_spill && card->bytes[TIER_HOST]) {
        if (demand <= card->high_water + NEW_DEMAND)
            return false;
        card->high_water += LEAST_RISE;
    }
    ledger_count(card->ledger, LEDGER_CACHE_REFUSALS, 1);
    thread.refused = thread.retrying = true;
    return true;
}

bool refuse_pending(void)
{
    return thread.refused;
}

void refuse_request_ended(void)
{
    if (thread.will_retry && !thread.refused)
        thread.retrying = false;
}
