#include "lib/cuda/hooks/layer_notes.h"

#include "lib/cuda/store/card.h"
#include "lib/process/ledger.h"

void overspill_note_streamed(uint64_t bytes)
{
    heap_lock();
    const struct card *card = card_current();
    heap_unlock();
    if (card)
        ledger_count(card->ledger, LEDGER_STREAMED_BYTES, bytes);
}

void overspill_note_stood_aside(const char *reason)
{
    ledger_note_stood_aside(reason);
}
