/* Physical memory from the driver, paid for in the ledger, and single mappings of it. */
#include "lib/cuda/store/internal.h"

CUresult backing_create(const struct block *block, enum tier tier, size_t size,
                        CUmemGenericAllocationHandle *out)
{
    struct card *card = block->card;
    CUmemAllocationProp prop = block->prop;

    if (tier == TIER_RAM) {
        prop.location = card->host;
        prop.allocFlags.gpuDirectRDMACapable = 0;
        if (card->host.type == CU_MEM_LOCATION_TYPE_HOST)
            prop.requestedHandleTypes = 0;
    }
    if (!card_take(card, tier, size))
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult rc = cu.cuMemCreate(out, size, &prop, 0);
    if (tier == TIER_RAM)
        ledger_ram_settled(size);
    if (rc != CUDA_SUCCESS) {
        card_give(card, tier, size);
    } else if (tier == TIER_VRAM) {
        card->block_vram += size;
        card->credit = 0;
    }
    return rc;
}

void backing_release(struct card *card, enum tier tier, size_t size,
                     CUmemGenericAllocationHandle handle)
{
    (void)DRIVER_INSIST(cu.cuMemRelease(handle));
    card_give(card, tier, size);
    if (tier == TIER_VRAM)
        card->block_vram -= size;
}

CUresult backing_create_pinned(struct card *card, size_t size, void **out)
{
    if (!card_take(card, TIER_RAM, size))
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult rc =
        cu.cuMemHostAlloc(out, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    ledger_ram_settled(size);
    if (rc != CUDA_SUCCESS)
        card_give(card, TIER_RAM, size);
    return rc;
}

CUresult backing_grant(CUdeviceptr addr, size_t size, card_set cards, card_set readers,
                       card_set writers)
{
    CUmemAccessDesc access[MAX_CARDS];
    size_t count = 0;

    for (CUdevice device = 0; device < MAX_CARDS; device++) {
        card_set bit = card_bit(device);
        unsigned flags = writers & bit   ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                         : readers & bit ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                         : CU_MEM_ACCESS_FLAGS_PROT_NONE;
        if (cards & bit)
            access[count++] = (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
    }
    return count ? cu.cuMemSetAccess(addr, size, access, count) : CUDA_SUCCESS;
}

CUresult backing_map(CUmemGenericAllocationHandle handle, CUdeviceptr addr, size_t size,
                     card_set readers, card_set writers)
{
    CUresult rc = cu.cuMemMap(addr, size, 0, handle, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = backing_grant(addr, size, readers, readers, writers);
    if (rc != CUDA_SUCCESS)
        (void)DRIVER_INSIST(cu.cuMemUnmap(addr, size));
    return rc;
}
