/* Arrays. Their rows lie one after another, at addresses that the program is never told. */
#include "driver/queue.h"

enum { MAX_LEVELS = 20 };

static uint64_t channel_size(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

static void destroy(void *object)
{
    struct array *array = object;
    region_release(array->region);
    handle_destroy(array->handle);
    free(array);
}

/* Only the first level of a mipmap can be reached, but all take memory. */
static CUresult create(void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(capture_forbid_unsafe());
    REQUIRE(handle && shape && shape->Width && shape->Width <= 131072 && shape->Height <= 65536 &&
            shape->Depth <= 16384 && shape->NumChannels <= 4 && shape->NumChannels != 3);
    struct array array = {.shape = *shape,
                          .element = channel_size(shape->Format) * shape->NumChannels,
                          .height = larger(shape->Height, 1)};
    REQUIRE(array.element);
    array.pitch = array.element * shape->Width;
    uint64_t bytes = 0;
    for (unsigned level = 0; level < smaller(larger(levels, 1), MAX_LEVELS); level++)
        bytes += array.element * larger(shape->Width >> level, 1) *
                 larger(shape->Height >> level, 1) * larger(shape->Depth >> level, 1);
    TRY(region_allocate(ARRAY_BYTES, bytes, context->card, context, &array.region));
    struct array *kept = duplicate(&array, sizeof array);
    kept->handle = handle_create(ARRAY, kept, context, destroy);
    memcpy(handle, &kept->handle, sizeof kept->handle);
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    ENTER;
    REQUIRE(shape);
    return create((void *)handle,
                  &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
                                             shape->NumChannels, 0},
                  1);
}

CUresult cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER;
    return create((void *)handle, shape, 1);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels)
{
    ENTER;
    return create((void *)handle, shape, levels);
}

#define ENTER_ARRAY(handle, array) \
    ENTER;                         \
    struct array *array;           \
    TRY(handle_find(handle, ARRAY, &array))

CUresult cuMipmappedArrayGetLevel(CUarray *result, CUmipmappedArray handle, unsigned level)
{
    ENTER_ARRAY(handle, array);
    REQUIRE(result);
    REQUIRE_ELSE(!level, NOT_SUPPORTED);
    *result = array->handle;
    return CUDA_SUCCESS;
}

static CUresult wait_and_destroy(struct array *array)
{
    TRY(capture_forbid_unsafe());
    queue_drain(array->region->context);
    destroy(array);
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray handle)
{
    ENTER_ARRAY(handle, array);
    return wait_and_destroy(array);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle)
{
    ENTER_ARRAY(handle, array);
    return wait_and_destroy(array);
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *shape, CUarray handle)
{
    ENTER_ARRAY(handle, array);
    REQUIRE(shape && !array->shape.Depth);
    *shape = (CUDA_ARRAY_DESCRIPTOR){array->shape.Width, array->shape.Height, array->shape.Format,
                                     array->shape.NumChannels};
    return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle)
{
    ENTER_ARRAY(handle, array);
    REQUIRE(shape);
    *shape = array->shape;
    return CUDA_SUCCESS;
}
