/* cuDNN's backend API, through which PyTorch convolves and attends. Every graph has one engine,
 * which needs no workspace and launches one kernel with the variant pack's pointers. */
#include "handle.h"

#include <stdlib.h>
#include <string.h>

enum attribute {
    ENGINEHEUR_RESULTS = 202,
    ENGINECFG_ENGINE = 300,
    ENGINECFG_WORKSPACE_SIZE = 303,
    ENGINECFG_SHARED_MEMORY_USED = 304,
    EXECUTION_PLAN_ENGINE_CONFIG = 401,
    EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802,
    VARIANT_PACK_DATA_POINTERS = 1001,
    ENGINE_GLOBAL_INDEX = 1301,
};

struct descriptor {
    const void *pointers[DRIVER_MAX_POINTERS];
    size_t count;
};

CUDNN_API enum status cudnnBackendCreateDescriptor(int type, struct descriptor **out)
{
    (void)type;
    *out = calloc(1, sizeof **out);
    return *out ? SUCCESS : HOST_ALLOCATION_FAILED;
}

CUDNN_API enum status cudnnBackendDestroyDescriptor(struct descriptor *descriptor)
{
    free(descriptor);
    return SUCCESS;
}

CUDNN_API enum status cudnnBackendFinalize(struct descriptor *descriptor)
{
    return descriptor ? SUCCESS : BAD_PARAM;
}

CUDNN_API enum status cudnnBackendSetAttribute(struct descriptor *descriptor, enum attribute name,
                                               int type, int64_t count, const void *elements)
{
    (void)type;
    if (name != VARIANT_PACK_DATA_POINTERS)
        return SUCCESS;
    if (count < 0 || count > DRIVER_MAX_POINTERS)
        return BAD_PARAM;
    memcpy(descriptor->pointers, elements, count * sizeof(void *));
    descriptor->count = count;
    return SUCCESS;
}

CUDNN_API enum status cudnnBackendGetAttribute(const struct descriptor *descriptor,
                                               enum attribute name, int type, int64_t capacity,
                                               int64_t *count, void *elements)
{
    (void)descriptor;
    (void)type;
    int64_t found = 1;
    switch (name) {
    case ENGINECFG_WORKSPACE_SIZE:
    case EXECUTION_PLAN_WORKSPACE_SIZE:
    case ENGINE_GLOBAL_INDEX:
    case OPERATIONGRAPH_ENGINE_GLOBAL_COUNT:
        if (capacity > 0)
            *(int64_t *)elements = name == OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
        break;
    case ENGINECFG_SHARED_MEMORY_USED:
        if (capacity > 0)
            *(int32_t *)elements = 0;
        break;
    case ENGINEHEUR_RESULTS:
    case ENGINECFG_ENGINE:
    case EXECUTION_PLAN_ENGINE_CONFIG:
        break; /* The caller made these descriptors, and there is nothing to put in them. */
    default:
        found = 0;
    }
    if (count)
        *count = found;
    return SUCCESS;
}

CUDNN_API enum status cudnnBackendExecute(const struct handle *handle,
                                          const struct descriptor *plan,
                                          const struct descriptor *pack)
{
    static struct stand_in kernel = {.name = "xmma_fprop_implicit_gemm_stand_in"};
    return plan && pack ? handle_launch(handle, &kernel, pack->pointers, pack->count) : BAD_PARAM;
}
