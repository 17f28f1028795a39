/* Legacy IPC, which works only on memory from cuMemAlloc. */
#include "driver/queue.h"

#include <unistd.h>

enum { MEMORY_TICKET = 0x6d656d31, EVENT_TICKET = 0x65767431 };

struct ticket {
    uint32_t kind;
    pid_t pid;
    int64_t share;
    uint64_t serial, size;
};

static CUresult write_ticket(char *out, uint32_t kind, struct store *store)
{
    TRY(store_share(store));
    struct ticket ticket = {kind, getpid(), store->share,
                            machine_open()->shares[store->share].serial, store->size};
    memset(out, 0, CU_IPC_HANDLE_SIZE);
    memcpy(out, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static CUresult redeem(const char *bytes, uint32_t kind, struct ticket *ticket,
                       struct store **store)
{
    memcpy(ticket, bytes, sizeof *ticket);
    REQUIRE(ticket->kind == kind);
    REQUIRE_ELSE(ticket->pid != getpid(), INVALID_CONTEXT);
    return store_import((int)ticket->share, ticket->serial, store);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    const struct region *region = region_at(address);
    REQUIRE(handle && region && region->kind == PLAIN);
    return write_ticket(handle->reserved, MEMORY_TICKET, region->store);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER_CONTEXT(context);
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    struct ticket ticket;
    struct store *store;
    TRY(redeem(handle.reserved, MEMORY_TICKET, &ticket, &store));
    if (!place_reaches(context->card, store->place)) {
        store_release(store);
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    struct region *region = store->refs > 1 ? LIST_FIRST(&context->regions) : NULL;
    while (region && region->store != store)
        region = LIST_NEXT(region, in_context);
    if (region) {
        region->refs++;
        store_release(store);
    } else {
        TRY(region_place(IMPORTED, ticket.size, store, context, &region));
    }
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    queue_drain(context);
    struct region *region = region_at(address);
    REQUIRE(region && region->kind == IMPORTED && region->base == address);
    region_release(region);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event_handle)
{
    ENTER;
    struct event *event;
    TRY(handle_find(event_handle, EVENT, &event));
    REQUIRE(handle);
    REQUIRE_ELSE(event->shared, INVALID_HANDLE);
    return write_ticket(handle->reserved, EVENT_TICKET, event->shared);
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
    ENTER_CONTEXT(context);
    REQUIRE(event);
    struct ticket ticket;
    struct store *store;
    TRY(redeem(handle.reserved, EVENT_TICKET, &ticket, &store));
    *event = event_create(context, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, store);
    return CUDA_SUCCESS;
}
