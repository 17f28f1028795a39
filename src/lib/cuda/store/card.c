/* Each card's state, and how much room it has. */
#include "base/say.h"
#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/move/migrate.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/contexts.h"

/* VRAM kept free for the driver's own needs and the desktop. Eviction can make more on demand. */
#define RESERVE_WITH_EVICTION (256 * MIB)

static struct card cards[MAX_CARDS];
static card_set used;

static bool has_attribute(CUdevice device, unsigned attribute)
{
    int value = 0;

    return cu.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS && value;
}

static void describe_vmm(struct card *card)
{
    CUdevice device = card->device;
    size_t granularity = 0;

    card->prop.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    card->prop.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
    /* Plain memory can be shared and used for RDMA, so its stand-in must allow both. */
    if (has_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        card->prop.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    card->prop.allocFlags.gpuDirectRDMACapable =
        has_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    card->has_vmm =
        has_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
        cu.cuMemGetAllocationGranularity(&granularity, &card->prop,
                                         CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS &&
        granularity && GRANULE % granularity == 0;
}

struct card *card_if_used(CUdevice device)
{
    return used & card_bit(device) ? &cards[device] : NULL;
}

struct card *card_of(CUdevice device)
{
    if (!card_bit(device) || card_if_used(device))
        return card_if_used(device);

    struct card *card = &cards[device];
    char name[128] = "";
    CUuuid uuid;

    if (DRIVER_INSIST(cu.cuDeviceGetUuid_v2(&uuid, device)) != CUDA_SUCCESS ||
        DRIVER_INSIST(cu.cuDeviceTotalMem_v2(&card->total, device)) != CUDA_SUCCESS)
        return NULL;
    (void)cu.cuDeviceGetName(name, sizeof name, device);
    card->device = device;
    card->ledger = ledger_card((const unsigned char *)uuid.bytes, device, name, card->total);
    describe_vmm(card);
    used |= card_bit(device);
    return card;
}

struct card *card_current(void)
{
    return card_of(contexts_current_device());
}

bool card_migrates(const struct card *card)
{
    return card->can_migrate && migrate_allowed();
}

static size_t reserve(const struct card *card, bool overflowed)
{
    if (card->spillway == SPILLWAY_NONE)
        return 0;
    if (!card_migrates(card))
        return RESERVE_WITHOUT_EVICTION;
    return overflowed ? RESERVE_WITH_EVICTION : 0;
}

size_t card_reserve(const struct card *card)
{
    return reserve(card, card->overflowed);
}

size_t card_free(struct card *card)
{
    size_t free_bytes = excess(card->total, card->bytes[TIER_VRAM]);
    size_t total;
    struct visit visit;

    if (contexts_enter(card->device, &visit)) {
        (void)DRIVER_INSIST(cu.cuMemGetInfo_v2(&free_bytes, &total));
        contexts_leave(&visit);
    }
    return free_bytes;
}

static size_t room(struct card *card, bool overflowed)
{
    return smaller(excess(card_free(card), reserve(card, overflowed)),
                   ledger_vram_room(card->ledger));
}

size_t card_room(struct card *card)
{
    return room(card, card->overflowed);
}

size_t card_room_once_overflowed(struct card *card)
{
    return room(card, true);
}

bool card_fits(struct card *card, size_t bytes)
{
    return ledger_vram_fits(card->ledger, bytes) &&
           excess(card_free(card), card_reserve(card)) >= bytes;
}

static size_t native_bytes(const struct card *card)
{
    return card->bytes[TIER_VRAM] - card->block_vram;
}

size_t card_room_for_plan(struct card *card)
{
    size_t vacated = excess(card->native_peak, native_bytes(card));
    /* The driver does not call free what a pool is keeping, but --vram does. */
    size_t returned = excess(vacated, vacated && card->pool ? pool_idle_bytes(card->pool) : 0);

    card->native_peak = native_bytes(card);
    return smaller(excess(card_free(card), card_reserve(card) + returned),
                   excess(ledger_vram_room(card->ledger), vacated));
}

void card_note_native(struct card *card)
{
    card->native_peak = larger(card->native_peak, native_bytes(card));
}

bool card_take(struct card *card, enum tier tier, size_t bytes)
{
    if (!(tier == TIER_VRAM ? ledger_take_vram : ledger_take_ram)(card->ledger, bytes))
        return false;
    card->bytes[tier] += bytes;
    return true;
}

void card_give(struct card *card, enum tier tier, size_t bytes)
{
    (tier == TIER_VRAM ? ledger_give_vram : ledger_give_ram)(card->ledger, bytes);
    card->bytes[tier] -= bytes;
}

void card_note_spill(struct card *card)
{
    card->overflowed = true;
    if (heap_has_spilled)
        return;
    heap_has_spilled = true;
    ledger_note_spill(card->ledger);
    if (card->limitation && ledger_first(LEDGER_STEPPED_DOWN))
        say("%s", card->limitation);
}

card_set card_sharers(const struct card *card)
{
    return card_bit(card->device) | card->peers | card->pool_peers;
}
