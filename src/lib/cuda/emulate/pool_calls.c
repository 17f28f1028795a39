#include "lib/cuda/emulate/pool_calls.h"

#include "lib/cuda/alloc/deferred.h"
#include "lib/cuda/alloc/pool.h"

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *props)
{
    CUresult rc = cu.cuMemPoolCreate(out, props);

    if (rc == CUDA_SUCCESS) {
        heap_lock();
        pool_created(*out, props);
        heap_unlock();
    }
    return rc;
}

/* The lock keeps our own queries from reaching a pool that is gone. */
CUresult pool_destroy(CUmemoryPool pool)
{
    heap_lock();
    CUresult rc = cu.cuMemPoolDestroy(pool);
    if (rc == CUDA_SUCCESS)
        pool_destroyed(pool);
    heap_unlock();
    deferred_collect(COLLECT_ALL);
    return rc;
}

CUresult pool_trim(CUmemoryPool pool, size_t keep)
{
    deferred_collect(COLLECT_ALL);
    return cu.cuMemPoolTrimTo(pool, keep);
}

CUresult pool_get_attribute(CUmemoryPool pool, unsigned which, void *out)
{
    CUresult rc = cu.cuMemPoolGetAttribute(pool, which, out);

    if (rc == CUDA_SUCCESS) {
        heap_lock();
        pool_adjust_attribute(pool, which, out);
        heap_unlock();
    }
    return rc;
}

CUresult pool_set_attribute(CUmemoryPool pool, unsigned which, void *value)
{
    CUresult rc = cu.cuMemPoolSetAttribute(pool, which, value);

    if (rc == CUDA_SUCCESS) {
        heap_lock();
        pool_attribute_was_set(pool, which);
        heap_unlock();
    }
    return rc;
}
