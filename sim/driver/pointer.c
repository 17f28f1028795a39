/* Questions about pointers. */
#include "driver/memory.h"

#define ATTRIBUTE(name) CU_POINTER_ATTRIBUTE_##name

static struct region *queried(CUdeviceptr address)
{
    struct region *region = region_at(address);
    return region && region->kind != ARRAY_BYTES && (!region->pool || region->claimed) ? region
                                                                                       : NULL;
}

static size_t attribute_size(CUpointer_attribute attribute)
{
    switch (attribute) {
    case ATTRIBUTE(MEMORY_TYPE):
    case ATTRIBUTE(SYNC_MEMOPS):
    case ATTRIBUTE(IS_MANAGED):
    case ATTRIBUTE(DEVICE_ORDINAL):
    case ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE):
    case ATTRIBUTE(MAPPED):
    case ATTRIBUTE(IS_GPU_DIRECT_RDMA_CAPABLE):
    case ATTRIBUTE(ACCESS_FLAGS):
    case ATTRIBUTE(IS_HW_DECOMPRESS_CAPABLE):
        return sizeof(int);
    case ATTRIBUTE(P2P_TOKENS):
        return 0;
    default:
        return attribute > 0 && attribute <= ATTRIBUTE(MEMORY_BLOCK_ID) ? sizeof(uint64_t) : 0;
    }
}

static bool current_may(const struct region *region, bool write)
{
    return !context_current() || region_allows(region, context_current(), write);
}

static CUmemorytype memory_type(const struct region *region)
{
    bool host = region_is_host_backed(region) ? !config.switches.host_is_device
                                              : region->store->place == HOST;
    return host && region->kind != MANAGED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static uint64_t attribute_value(CUpointer_attribute attribute, const struct region *region,
                                uint64_t address)
{
    const struct range *range = region->kind == MAPPING ? page_at(address)->range : NULL;
    switch (attribute) {
    case ATTRIBUTE(CONTEXT):
        return region->context ? (uintptr_t)region->context->handle : 0;
    case ATTRIBUTE(MEMORY_TYPE):
        return memory_type(region);
    case ATTRIBUTE(DEVICE_POINTER):
        return current_may(region, false) ? address : 0;
    case ATTRIBUTE(HOST_POINTER):
        return region->kind >= PINNED || region->readable & BIT(HOST) ? address : 0;
    case ATTRIBUTE(SYNC_MEMOPS):
        return region->sync_memops;
    case ATTRIBUTE(BUFFER_ID):
    case ATTRIBUTE(MEMORY_BLOCK_ID):
        return region->id;
    case ATTRIBUTE(IS_MANAGED):
        return region->kind == MANAGED;
    case ATTRIBUTE(DEVICE_ORDINAL):
        return card_device(region->kind >= PINNED ? region->context->card : region->store->place);
    case ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE):
        return region->kind == PLAIN;
    case ATTRIBUTE(RANGE_START_ADDR):
        return range ? range->base : region->base;
    case ATTRIBUTE(RANGE_SIZE):
        return range ? range->size : region->size;
    case ATTRIBUTE(MAPPED):
        return true;
    case ATTRIBUTE(ALLOWED_HANDLE_TYPES):
        return region->store->handle_types;
    case ATTRIBUTE(ACCESS_FLAGS):
        return current_may(region, false) | current_may(region, true) << 1;
    case ATTRIBUTE(MEMPOOL_HANDLE):
        return region->pool ? (uintptr_t)pool_handle(region->pool) : 0;
    case ATTRIBUTE(MAPPING_SIZE):
        return region->size;
    case ATTRIBUTE(MAPPING_BASE_ADDR):
        return region->base;
    default:
        return 0;
    }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER;
    const struct region *region = queried(address);
    REQUIRE(data && region && attribute_size(attribute));
    uint64_t value = attribute_value(attribute, region, address);
    REQUIRE(value ||
            (attribute != ATTRIBUTE(DEVICE_POINTER) && attribute != ATTRIBUTE(HOST_POINTER)));
    memcpy(data, &value, attribute_size(attribute));
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    ENTER;
    REQUIRE(count && attributes && data);
    const struct region *region = queried(address);
    for (unsigned i = 0; i < count; i++) {
        REQUIRE(data[i] && attribute_size(attributes[i]));
        uint64_t none = attributes[i] == ATTRIBUTE(DEVICE_ORDINAL) ? CU_DEVICE_INVALID : 0;
        uint64_t value = region ? attribute_value(attributes[i], region, address) : none;
        memcpy(data[i], &value, attribute_size(attributes[i]));
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER;
    struct region *region = queried(address);
    REQUIRE(value && region && attribute == ATTRIBUTE(SYNC_MEMOPS));
    REQUIRE_ELSE(region->kind != MAPPING, NOT_SUPPORTED);
    region->sync_memops = *(const char *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    const struct region *region = queried(address);
    REQUIRE_ELSE(region, NOT_FOUND);
    GIVE(base, region_is_host_backed(region) && !config.switches.host_range_ok ? 0 : region->base);
    GIVE(size, region->size);
    return CUDA_SUCCESS;
}
