/* vector.c: libcublas's matrix-vector and dot products, as products with one column. */
#include "cublas/handle.h"

static struct matrix column(const void *address, int type, int step)
{
    return runtime_matrix(address, type, step, 0, CUBLAS_OP_T);
}

static cublasStatus_t gemv(GEMV_PARAMS(void), int type)
{
    if (!runtime_owns(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (lda < m || !incx || !incy)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (incx < 0 || incy < 0)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct product product = {
        .a = runtime_matrix(a, type, lda, 0, trans),
        .b = column(x, type, incx),
        .c = column(y, type, incy),
        .d = column(y, type, incy),
        .m = trans ? n : m,
        .n = 1,
        .k = trans ? m : n,
        .batch = 1,
        .scale_type = type,
        .scalars_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
    };
    return runtime_launch(&product, alpha, beta, handle->stream);
}

cublasStatus_t cublasSgemv_v2(GEMV_PARAMS(float))
{
    return gemv(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, CUDA_R_32F);
}

cublasStatus_t cublasDgemv_v2(GEMV_PARAMS(double))
{
    return gemv(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, CUDA_R_64F);
}

static cublasStatus_t dot(DOT_PARAMS(void), int type_x, int type_y, int type_result)
{
    static const double one = 1, zero = 0;
    if (!runtime_owns(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (incx < 0 || incy < 0)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct product product = {
        .a = runtime_matrix(x, type_x, incx, 0, CUBLAS_OP_N),
        .b = column(y, type_y, incy),
        .c = column(result, type_result, 1),
        .d = column(result, type_result, 1),
        .m = 1,
        .n = 1,
        .k = n < 0 ? 0 : n,
        .batch = 1,
        .scale_type = CUDA_R_64F,
    };
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        return runtime_launch(&product, &one, &zero, handle->stream);
    return runtime_launch_to_host(&product, &one, &zero, handle->stream, result);
}

cublasStatus_t cublasSdot_v2(DOT_PARAMS(float))
{
    return dot(handle, n, x, incx, y, incy, result, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
}

cublasStatus_t cublasDdot_v2(DOT_PARAMS(double))
{
    return dot(handle, n, x, incx, y, incy, result, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F);
}

cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void *x, cudaDataType type_x,
                           int incx, const void *y, cudaDataType type_y, int incy, void *result,
                           cudaDataType type_result, cudaDataType execution)
{
    (void)execution;
    return dot(handle, n, x, incx, y, incy, result, type_x, type_y, type_result);
}
