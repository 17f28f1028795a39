#include "lib/cuda/emulate/sizes.h"

#include "lib/cuda/alloc/ready.h"
#include "lib/cuda/store/room.h"

/* "Free" is what would go to VRAM, so that a program which unloads models or splits layers to fit
 * does so as it would alone. But some give up, or divide by zero, when told that nothing is free,
 * so while we can spill there is a floor.
 *
 * Until the card has overflowed the floor is under a granule, since a program that allocates while
 * anything is free must not be led to spill. After that it is enough to work with in slices, and
 * still less than ComfyUI (400 MiB) and llama.cpp (1 GiB) set aside before they count. */
#define FLOOR_WHILE_IT_FITS MIB
#define FLOOR_ONCE_OVERFLOWED (256 * MIB)
enum { FLOOR_MOST_SHARE = 4 };

static bool advertises(void)
{
    return heap_settings.advertise && heap_settings.policy != POLICY_OFF;
}

size_t sizes_total(CUdevice device, size_t total)
{
    heap_lock();
    const struct card *card = card_of(device);
    heap_unlock();
    if (!card)
        return total;
    return smaller(total, ledger_vram_limit(card->ledger)) +
           (advertises() ? ledger_ram_limit() : 0);
}

static size_t floor_of(const struct card *card)
{
    size_t size = smaller(card->total, ledger_vram_limit(card->ledger));

    if (card->host_backing == HOST_NONE)
        return 0;
    return card->overflowed ? larger(smaller(FLOOR_ONCE_OVERFLOWED, size / FLOOR_MOST_SHARE),
                                     FLOOR_WHILE_IT_FITS)
                            : FLOOR_WHILE_IT_FITS;
}

size_t sizes_free(CUdevice device, size_t free_bytes)
{
    struct card *card = ready_card(device);
    if (!card)
        return free_bytes;

    heap_lock();
    size_t room = smaller(free_bytes, room_leaving(card, room_reserve(card))),
           floor = floor_of(card);
    heap_unlock();
    if (advertises())
        return room + ledger_ram_room();
    return room < floor ? larger(room, smaller(floor, ledger_ram_room())) : room;
}
