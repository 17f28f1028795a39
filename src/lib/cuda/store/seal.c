#include "lib/cuda/store/seal.h"

#include <stdlib.h>

#include "base/system.h"

struct view {
    struct view *next;
    CUdeviceptr addr;
    size_t size;
};

static struct view *_Atomic retired;
static atomic_size_t sealed;
static atomic_bool ever;

static CUresult grant(const struct card *card, CUdeviceptr addr, size_t size, bool writable)
{
    card_set own = card_bit(card->device);

    return backing_grant(addr, size, own, (struct access){own, writable ? own : 0});
}

bool seal_set(struct seal *seal, const struct card *card, const struct backing *backing,
              CUdeviceptr addr)
{
    CUdeviceptr view;

    assert_heap_locked();
    assert(!seal->addr && !seal->view);
    if (cu.cuMemAddressReserve(&view, backing->size, GRANULE, 0, 0) != CUDA_SUCCESS)
        return false;
    if (backing_map(card, backing, view, backing->size) != CUDA_SUCCESS)
        goto free_addresses;
    if (grant(card, view, backing->size, false) == CUDA_SUCCESS &&
        grant(card, addr, backing->size, false) == CUDA_SUCCESS) {
        *seal = (struct seal){addr, view, heap_new_id()};
        sealed++;
        ever = true;
        return true;
    }
    (void)DRIVER_UNDO(cu.cuMemUnmap(view, backing->size));
free_addresses:
    (void)DRIVER_UNDO(cu.cuMemAddressFree(view, backing->size));
    return false;
}

void seal_distrust(struct seal *seal, const struct backing *backing)
{
    assert_heap_locked();
    if (!seal->view)
        return;

    struct view *view = allocate(sizeof *view);
    *view = (struct view){retired, seal->view, backing->size};
    retired = view;
    seal->view = 0;
}

void seal_forget(struct seal *seal, const struct backing *backing)
{
    seal_distrust(seal, backing);
    sealed -= seal->addr != 0;
    seal->addr = 0;
}

void seal_lift(struct seal *seal, const struct card *card, const struct backing *backing)
{
    seal_distrust(seal, backing);
    if (seal->addr && DRIVER_UNDO(grant(card, seal->addr, backing->size, true)) == CUDA_SUCCESS)
        seal_forget(seal, backing);
    seal_free_retired();
}

void seal_free_retired(void)
{
    assert_heap_locked();
    for (struct view *view; (view = retired); free(view)) {
        (void)DRIVER_UNDO(cu.cuMemUnmap(view->addr, view->size));
        (void)DRIVER_UNDO(cu.cuMemAddressFree(view->addr, view->size));
        retired = view->next;
    }
}

bool seal_any_retired(void)
{
    return retired != NULL;
}

bool seal_any(void)
{
    return sealed != 0;
}

bool seal_ever(void)
{
    return ever;
}
