#include "lib/cuda/emulate/ipc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/say.h"
#include "lib/cuda/emulate/fd_socket.h"
#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/capture.h"

/* What our 64-byte handle holds. */
struct ticket {
    char magic[8];
    uint64_t courier;
    uint64_t id;
    CUdeviceptr addr; /* in the exporter */
    uint64_t size;    /* of the allocation */
    uint64_t offset;  /* of the allocation in its block */
    uint64_t block_size, chunk_size;
};
_Static_assert(sizeof(struct ticket) == sizeof(CUipcMemHandle), "a ticket fills a handle");

/* Comes with each chunk's descriptor. */
struct parcel {
    uint32_t tier;
    CUuuid card;
};

/* Repeated opens in one context share a pointer. */
struct import {
    LIST_ENTRY(import) link;
    struct ticket ticket;
    CUcontext context;
    CUdeviceptr addr;
    uint64_t id;
    unsigned opens;
};

static const char magic[8] = "ovrspil1";
static uint64_t own_courier;
static LIST_HEAD(, import) imports;

static bool export_chunk(const struct ticket *ticket, size_t index, struct parcel *parcel, int *fd)
{
    heap_lock();
    struct allocation *allocation = allocation_starting(ticket->addr);
    struct block *block = allocation && allocation->id == ticket->id && allocation->mapping
                              ? allocation->mapping->block
                              : NULL;
    bool exported = block && index < block->count && block->chunks[index].pinned &&
                    cu.cuDeviceGetUuid_v2(&parcel->card, block->card->device) == CUDA_SUCCESS &&
                    cu.cuMemExportToShareableHandle(fd, block->chunks[index].handle,
                                                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                                    0) == CUDA_SUCCESS;
    if (exported)
        parcel->tier = block->chunks[index].tier;
    heap_unlock();
    return exported;
}

/* One descriptor is open at a time, so a large allocation stays within RLIMIT_NOFILE. */
static void serve(int connection)
{
    struct ticket ticket;
    struct parcel parcel;
    bool going = courier_receive(connection, &ticket, sizeof ticket, NULL);
    int fd;

    (void)capture_relax();
    for (size_t i = 0; going && export_chunk(&ticket, i, &parcel, &fd); i++) {
        going = courier_send(connection, &parcel, sizeof parcel, fd);
        close(fd);
    }
}

static bool is_exportable(const struct block *block)
{
    for (size_t i = 0; i < block->count; i++)
        if (block->chunks[i].tier == TIER_RAM &&
            (block->spillway == SPILLWAY_PINNED ||
             block->card->host.type == CU_MEM_LOCATION_TYPE_HOST))
            return false;
    return block->prop.requestedHandleTypes != 0;
}

static CUresult export_ours(CUipcMemHandle *out, const struct allocation *allocation)
{
    struct block *block = allocation->mapping->block;

    if (!out || allocation->pool || block->imported)
        return CUDA_ERROR_INVALID_VALUE;
    if (!is_exportable(block)) {
        if (ledger_first(LEDGER_NOT_SHAREABLE))
            say("the job shares spilled memory between processes, which this driver cannot do; "
                "`overspill doctor` says more.");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    own_courier = courier_listen(serve);
    if (!own_courier)
        return CUDA_ERROR_OPERATING_SYSTEM;

    struct ticket ticket = {.courier = own_courier,
                            .id = allocation->id,
                            .addr = allocation->addr,
                            .size = allocation->size,
                            .offset = allocation->addr - allocation->mapping->addr,
                            .block_size = block->size,
                            .chunk_size = block->chunk_size};
    memcpy(ticket.magic, magic, sizeof magic);
    memcpy(out, &ticket, sizeof ticket);
    block_pin(block);
    return CUDA_SUCCESS;
}

CUresult ipc_export(CUipcMemHandle *out, CUdeviceptr addr)
{
    heap_lock();
    struct allocation *allocation = allocation_at(addr);
    CUresult rc = allocation ? export_ours(out, allocation) : CUDA_SUCCESS;
    heap_unlock();
    return allocation ? rc : cu.cuIpcGetMemHandle(out, addr);
}

bool ipc_is_ours(const CUipcMemHandle *handle)
{
    return memcmp(handle, magic, sizeof magic) == 0;
}

static CUresult import_chunk(int connection, struct chunk *chunk, struct parcel *parcel)
{
    int fd;

    if (!courier_receive(connection, parcel, sizeof *parcel, &fd))
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult rc = cu.cuMemImportFromShareableHandle(&chunk->handle, (void *)(intptr_t)fd,
                                                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    close(fd);
    chunk->tier = parcel->tier == TIER_RAM ? TIER_RAM : TIER_VRAM;
    if (chunk->tier == TIER_RAM)
        heap_has_spilled = true;
    return rc;
}

/* Runs without the heap lock: the exporter may be importing from us. On error the block keeps the
 * chunks that it got. */
static CUresult import_chunks(const struct ticket *ticket, struct block *block, CUuuid *card)
{
    int connection = courier_connect(ticket->courier);
    CUresult rc = connection >= 0 && courier_send(connection, ticket, sizeof *ticket, -1)
                      ? CUDA_SUCCESS
                      : CUDA_ERROR_INVALID_HANDLE;
    struct parcel parcel = {0};
    size_t got = 0;

    while (rc == CUDA_SUCCESS && got < block->count) {
        rc = import_chunk(connection, &block->chunks[got], &parcel);
        got += rc == CUDA_SUCCESS;
    }
    if (connection >= 0)
        close(connection);
    block->count = got;
    *card = parcel.card;
    return rc;
}

/* The exporter's card, if this process can see it. */
static struct card *card_with(const CUuuid *wanted)
{
    CUuuid uuid;

    for (CUdevice device = 0; cu.cuDeviceGetUuid_v2(&uuid, device) == CUDA_SUCCESS; device++)
        if (memcmp(&uuid, wanted, sizeof uuid) == 0)
            return card_of(device);
    return NULL;
}

/* An import is an allocation of the importing context, so it is queried and swept like any. */
static CUresult import(const struct ticket *ticket, struct card *card, CUcontext context,
                       struct allocation **out)
{
    struct block *block = block_new(card, ticket->block_size, ticket->chunk_size);
    struct mapping *mapping;
    CUuuid home;

    block->imported = true;
    heap_unlock();
    CUresult rc = import_chunks(ticket, block, &home);
    heap_lock();
    if (rc == CUDA_SUCCESS)
        rc = mapping_create(block, card_sharers(card), &mapping);
    if (rc != CUDA_SUCCESS) {
        block_collect(block);
        return rc;
    }

    LIST_INSERT_HEAD(&card->imports, block, link);
    struct card *owner = card_with(&home);
    block->card = owner ? owner : card;
    *out = mapping->allocation = allocate(sizeof **out);
    **out = (struct allocation){.addr = mapping->addr + ticket->offset,
                                .size = ticket->size,
                                .card = card,
                                .context = context,
                                .mapping = mapping,
                                .id = heap_new_id()};
    allocation_register(*out);
    return rc;
}

/* Finds an import by its ticket and context, or else by its address. It forgets those that went
 * with their context. */
static struct import *find_import(const struct ticket *ticket, CUcontext context, CUdeviceptr addr)
{
    for (struct import *next, *entry = LIST_FIRST(&imports); entry; entry = next) {
        struct allocation *allocation = allocation_starting(entry->addr);

        next = LIST_NEXT(entry, link);
        if (!allocation || allocation->id != entry->id) {
            LIST_REMOVE(entry, link);
            free(entry);
        } else if (ticket ? entry->context == context &&
                                !memcmp(&entry->ticket, ticket, sizeof *ticket)
                          : entry->addr == addr) {
            return entry;
        }
    }
    return NULL;
}

static bool is_plausible(const struct ticket *ticket)
{
    return ticket->block_size < ADDRESS_LIMIT && ticket->chunk_size == CHUNK_BYTES &&
           ticket->offset < ticket->block_size &&
           ticket->size <= ticket->block_size - ticket->offset;
}

static CUresult open_locked(CUdeviceptr *out, const struct ticket *ticket, CUcontext context)
{
    struct card *card = card_current();
    /* The driver does not let a process open its own handle either. */
    if (!card || ticket->courier == own_courier)
        return CUDA_ERROR_INVALID_CONTEXT;

    struct import *entry = find_import(ticket, context, 0);
    if (!entry) {
        struct allocation *allocation;
        CUresult rc = import(ticket, card, context, &allocation);
        if (rc != CUDA_SUCCESS)
            return rc;

        entry = allocate(sizeof *entry);
        *entry = (struct import){
            .ticket = *ticket, .context = context, .addr = allocation->addr, .id = allocation->id};
        LIST_INSERT_HEAD(&imports, entry, link);
    }
    entry->opens++;
    *out = entry->addr;
    return CUDA_SUCCESS;
}

CUresult ipc_open(CUdeviceptr *out, const CUipcMemHandle *handle)
{
    struct ticket ticket;
    CUcontext context;

    memcpy(&ticket, handle, sizeof ticket);
    if (!out || !is_plausible(&ticket))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult rc = cu.cuCtxGetCurrent(&context);
    if (rc != CUDA_SUCCESS)
        return rc;

    unsigned mode = capture_relax();
    heap_lock();
    rc = open_locked(out, &ticket, context);
    heap_unlock();
    capture_restore(mode);
    return rc;
}

CUresult ipc_close(CUdeviceptr addr)
{
    heap_lock();
    struct import *entry = find_import(NULL, NULL, addr);
    bool last = entry && entry->opens == 1;

    if (entry && !last)
        entry->opens--;
    heap_unlock();
    if (!entry)
        return cu.cuIpcCloseMemHandle(addr);
    return last ? heap_free(addr) : CUDA_SUCCESS;
}
