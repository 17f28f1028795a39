#include "lib/cuda/hooks/layer_notes.h"

#include "lib/cuda/store/card.h"
#include "lib/process/ledger.h"

void overspill_note_streamed(uint64_t bytes, uint64_t updated)
{
    heap_lock();
    struct card *card = card_current();
    if (card)
        card->layer.updated += updated;
    heap_unlock();
    card_count_on_current(LEDGER_STREAMED_BYTES, bytes);
}

void overspill_note_prefetched(uint64_t bytes)
{
    heap_lock();
    struct card *card = card_current();
    if (card)
        card->layer.activations_fetched += bytes;
    heap_unlock();
    card_count_on_current(LEDGER_PREFETCHED_BYTES, bytes);
}

void overspill_note_stood_aside(const char *reason)
{
    ledger_note_stood_aside(reason);
}
