#include "lib/cuda/move/remap.h"

#include <unistd.h>

#include "base/say.h"
#include "base/system.h"

/* How long we try to close a hole while the driver has no VRAM for page tables. */
enum { REPAIR_MS = 60000 };

/* A range of our own that shows both rows, `to` and then `from`, to their card alone. */
static CUresult open_window(const struct remap *move, CUdeviceptr *window)
{
    card_set own = card_bit(move->from->block->card->device);
    CUresult rc = cu.cuMemAddressReserve(window, 2 * move->size, GRANULE, 0, 0);
    if (rc != CUDA_SUCCESS)
        return rc;

    rc = mapping_show(move->to, *window, move->size, (struct access){own, own});
    if (rc != CUDA_SUCCESS)
        goto free_window;
    rc = mapping_show(move->from, *window + move->size, move->size, (struct access){own, own});
    if (rc == CUDA_SUCCESS)
        return rc;

    (void)DRIVER_UNDO(cu.cuMemUnmap(*window, move->size));
free_window:
    (void)DRIVER_UNDO(cu.cuMemAddressFree(*window, 2 * move->size));
    return rc;
}

static void close_window(const struct remap *move, CUdeviceptr window)
{
    (void)DRIVER_UNDO(cu.cuMemUnmap(window, 2 * move->size));
    (void)DRIVER_UNDO(cu.cuMemAddressFree(window, 2 * move->size));
}

/* One copy may not span two tiers, so it goes in pieces that no chunk's border falls inside. */
static CUresult copy_through(const struct remap *move, CUdeviceptr window)
{
    size_t piece = smaller(move->from->backing.size, move->to->backing.size);
    CUresult rc = CUDA_SUCCESS;

    for (size_t at = 0; at < move->size && rc == CUDA_SUCCESS; at += piece)
        rc = cu.cuMemcpyDtoDAsync_v2(window + at, window + move->size + at,
                                     smaller(piece, move->size - at), move->stream);

    /* Even after an error, the window must not close under the copies that were accepted. */
    CUresult waited = DRIVER_UNDO(cu.cuStreamSynchronize(move->stream));
    return rc == CUDA_SUCCESS ? waited : rc;
}

/* Page tables live in VRAM, and another program can take what our unmapping has just freed. The GPU
 * must never run with a hole under a live pointer, so this is the one place where we wait, with all
 * locks held, for as long as there is hope. */
static void repair(const struct remap *move)
{
    struct deadline until = deadline_in_ms(REPAIR_MS);
    CUresult rc;

    move->free_vram();
    do
        rc = DRIVER_UNDO(mapping_show(move->from, move->addr, move->size, move->access));
    while (rc == CUDA_ERROR_OUT_OF_MEMORY && deadline_pause(until));
    if (rc == CUDA_SUCCESS)
        return;
    say("the driver would not map GPU memory back after a move, so the job cannot go on. Run it "
        "again with --policy stage, which moves nothing.");
    _exit(EXIT_OURS);
}

/* The window opens first, so that a driver which has stopped mapping fails before there is a hole.
 * The program's address is unmapped before the copy: work that slipped past the gate then faults,
 * where otherwise its write would be lost without a sign. */
CUresult remap(const struct remap *move)
{
    CUdeviceptr window;
    CUresult rc = open_window(move, &window);
    if (rc != CUDA_SUCCESS)
        return rc;

    if (move->addr)
        rc = cu.cuMemUnmap(move->addr, move->size);
    bool has_hole = move->addr && rc == CUDA_SUCCESS;
    if (rc == CUDA_SUCCESS)
        rc = copy_through(move, window);
    close_window(move, window);
    if (has_hole && rc == CUDA_SUCCESS)
        rc = mapping_show(move->to, move->addr, move->size, move->access);
    if (has_hole && rc != CUDA_SUCCESS)
        repair(move);
    return rc;
}
