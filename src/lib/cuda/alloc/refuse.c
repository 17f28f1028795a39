#include "lib/cuda/alloc/refuse.h"

#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/size.h"
#include "lib/cuda/sync/capture.h"

/* Once a job has spilled, its demand must grow by this much before it is refused again. */
#define NEW_DEMAND (512 * MIB)
/* Being refused the same size again shows a job that asks back what it was made to free. Each such
 * refusal raises the mark by this, so that a steady job settles even if its cache needs more than
 * its tensors do. A job whose sizes keep changing gets no such allowance. */
#define LEAST_RISE (256 * MIB)

enum { REMEMBERED = 64 };

/* Set once PyTorch has failed to ask again. */
static atomic_bool given_up;

static _Thread_local struct {
    bool will_retry; /* the current caller does, when refused */
    bool refused;    /* the current request */
    bool needless;   /* that refusal, had we only wanted to place the bytes */
    bool retrying;   /* since a refusal */
    size_t pieces;   /* of PyTorch's current request so far */
} thread;

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value && strcmp(value, "0") != 0;
}

static bool pytorch_retries(void)
{
    /* Older releases take any value of their variable, even 0, to mean "no cache". */
    return !given_up && !getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") && !is_on("OVERSPILL_KEEP_CACHE");
}

/* PyTorch 2.12 and older do not retry while a private pool is in use, and no driver call shows when
 * that is. torch.compile's CUDA graphs warm up in one, which they set up with an empty capture. */
static bool may_be_in_private_pool(void)
{
    return capture_any() || (capture_ever() && caller_has_library("libtriton"));
}

/* Under the heap lock. */
static bool refused_before(size_t bytes)
{
    static size_t sizes[REMEMBERED];
    static unsigned next;

    for (int i = 0; i < REMEMBERED; i++)
        if (sizes[i] == bytes)
            return true;
    sizes[next++ % REMEMBERED] = bytes;
    return false;
}

/* An expandable segment has addresses for 9/8 of the card. PyTorch counts on running out of memory
 * before a tensor has filled one, and crashes otherwise. */
static bool fills_segment(struct card *card, size_t piece)
{
    static bool said;
    size_t total = smaller(card->total, ledger_vram_limit(card->ledger));

    total += heap_settings.advertise ? ledger_ram_limit() : 0;
    if (thread.pieces < 2 || thread.pieces * piece < total + total / 8)
        return false;
    if (!said)
        say("with expandable_segments, PyTorch cannot hold one tensor of over %s. Run the job "
            "again with --advertise, or take expandable_segments out of PYTORCH_CUDA_ALLOC_CONF.",
            size_text(total + total / 8).text);
    said = true;
    return true;
}

void refuse_note_caller(enum caller caller)
{
    thread.pieces = caller == CALLER_PYTORCH_CACHE ? thread.pieces + 1 : 0;
    thread.will_retry = caller == CALLER_PYTORCH_CACHE && pytorch_retries();
    thread.refused = false;
}

bool refuse_first(struct card *card, size_t bytes, bool could_spill)
{
    size_t demand = card->bytes[TIER_VRAM] + card->bytes[TIER_RAM] + bytes;

    if (fills_segment(card, bytes)) {
        thread.refused = thread.retrying = true;
        thread.needless = false;
    }
    if (!thread.will_retry || thread.refused || may_be_in_private_pool())
        return thread.refused;
    if (thread.retrying) {
        if (could_spill && card->high_water < demand)
            card->high_water = demand;
        return false;
    }
    if (could_spill && card->bytes[TIER_RAM]) {
        if (demand <= card->high_water + NEW_DEMAND)
            return false;
        if (refused_before(bytes))
            card->high_water += LEAST_RISE;
    }
    ledger_count(card->ledger, LEDGER_CACHE_REFUSALS, 1);
    thread.refused = thread.retrying = true;
    thread.needless = could_spill;
    return true;
}

bool refuse_pending(void)
{
    return thread.refused;
}

void refuse_request_ended(void)
{
    thread.pieces = 0;
    if (thread.will_retry && !thread.refused)
        thread.retrying = false;
}

void refuse_note_memory_query(void)
{
    if (!thread.refused)
        return;
    thread.refused = thread.retrying = false;
    if (thread.needless && !atomic_exchange(&given_up, true))
        say("PyTorch gave up when asked to free its cache, as it does inside "
            "torch.cuda.use_mem_pool. If the job fails, run it again with OVERSPILL_KEEP_CACHE=1.");
}
