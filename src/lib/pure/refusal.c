#include "lib/pure/refusal.h"

#include <assert.h>

#include "base/size.h"

/* Once a job has spilled, its demand must grow by this much before it is refused again. */
#define NEW_DEMAND (512 * MIB)
/* Being refused the same size again shows a job that asks back what it was made to free. Each such
 * refusal raises the mark by this, so that a steady job settles even if its cache needs more than
 * its tensors do. A job whose sizes keep changing gets no such allowance. */
#define LEAST_RISE (256 * MIB)
/* Where PyTorch does not retry, each refusal is an exception in the job, so refusals must stop. But
 * we may have misread it, and then its cache would grow without end. So they stop only until demand
 * has grown by this, and by twice as much each further time. */
#define FIRST_QUIET_SPAN GIB
enum { MOST_DOUBLINGS = 10 };

bool refusal_begin(struct refusal_thread *thread, struct refusal_card *card,
                   struct refusal_request request)
{
    if (thread->phase != REFUSAL_REFUSED)
        return false;
    thread->phase = request.bytes == thread->bytes ? REFUSAL_RETRYING : REFUSAL_CLEAR;
    if (thread->phase == REFUSAL_RETRYING || !thread->needless)
        return false;
    card->quiet_below = request.held + thread->bytes +
                        (FIRST_QUIET_SPAN << smaller(card->times_given_up++, MOST_DOUBLINGS));
    return true;
}

static bool was_refused_before(struct refusal_card *card, size_t bytes)
{
    for (int i = 0; i < REFUSAL_SIZES; i++)
        if (card->sizes[i] == bytes)
            return true;
    card->sizes[card->next_size++ % REFUSAL_SIZES] = bytes;
    return false;
}

bool refusal_decide(struct refusal_thread *thread, struct refusal_card *card,
                    struct refusal_request request)
{
    size_t demand = request.held + request.bytes;

    assert(thread->phase != REFUSAL_REFUSED);
    if (thread->phase == REFUSAL_RETRYING) {
        if (request.could_spill)
            card->high_water = larger(card->high_water, demand);
        return false;
    }
    if (request.could_spill && demand <= card->quiet_below)
        return false;
    if (request.could_spill && request.has_spilled) {
        if (demand <= card->high_water + NEW_DEMAND)
            return false;
        if (was_refused_before(card, request.bytes))
            card->high_water += LEAST_RISE;
    }
    *thread = (struct refusal_thread){REFUSAL_REFUSED, request.bytes, request.could_spill};
    return true;
}

void refusal_end(struct refusal_thread *thread)
{
    if (thread->phase == REFUSAL_RETRYING)
        thread->phase = REFUSAL_CLEAR;
}
