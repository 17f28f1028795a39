#include "lib/cuda/hooks/layer_notes.h"

#include "lib/cuda/store/card.h"
#include "lib/process/ledger.h"

static void count(enum ledger_counter counter, uint64_t bytes)
{
    heap_lock();
    const struct card *card = card_current();
    heap_unlock();
    if (card)
        ledger_count(card->ledger, counter, bytes);
}

void overspill_note_streamed(uint64_t bytes)
{
    count(LEDGER_STREAMED_BYTES, bytes);
}

void overspill_note_prefetched(uint64_t bytes)
{
    heap_lock();
    struct card *card = card_current();
    if (card)
        card->activations_fetched += bytes;
    heap_unlock();
    count(LEDGER_PREFETCHED_BYTES, bytes);
}

void overspill_note_stood_aside(const char *reason)
{
    ledger_note_stood_aside(reason);
}
