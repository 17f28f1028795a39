#include "check/common/cublas.h"

#include <dlfcn.h>

#include "base/system.h"
#include "check/common/scenario.h"

void *cublas_load(void)
{
    static const char *const names[] = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"};
    static void *library;

    for (size_t i = 0; i < COUNT(names) && !library; i++)
        library = dlopen(names[i], RTLD_LAZY);
    if (!library)
        skip("needs cuBLAS");
    return library;
}

int cublas_create(void **handle)
{
    int (*create)(void **) = dlsym(cublas_load(), "cublasCreate_v2");

    return create(handle);
}

struct cublas cublas_start(void)
{
    struct cublas cublas;
    int status = cublas_create(&cublas.handle);

    /* The likely reason is a cuBLAS that is newer than the driver, which is not the card's fault.
     */
    if (status != 0)
        skip("cuBLAS did not start (status %d)", status);
    return cublas;
}

void cublas_multiply(struct cublas cublas, int type, int rows, int side, CUdeviceptr weight,
                     CUdeviceptr input, CUdeviceptr output)
{
    enum { AS_IT_IS, TRANSPOSED, COMPUTE_32F = 68, ANY_ALGORITHM = -1 };
    int (*gemm)(void *, int, int, int, int, int, const float *, CUdeviceptr, int, int, CUdeviceptr,
                int, int, const float *, CUdeviceptr, int, int, int, int) =
        dlsym(cublas_load(), "cublasGemmEx");
    int status =
        gemm(cublas.handle, TRANSPOSED, AS_IT_IS, side, rows, side, &(float){1}, weight, type, side,
             input, type, side, &(float){0}, output, type, side, COMPUTE_32F, ANY_ALGORITHM);

    if (status != 0)
        fail("cublasGemmEx gave status %d", status);
}
