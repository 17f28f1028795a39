/* gemm.c: libcublas's products. */
#include "cublas/handle.h"

static bool is_operation(cublasOperation_t operation)
{
    return operation >= CUBLAS_OP_N && operation <= CUBLAS_OP_C;
}

static bool holds(int64_t ld, int64_t rows)
{
    return ld >= 1 && ld >= rows;
}

static cublasStatus_t check(SHAPE_PARAMS(int64_t), int64_t lda, int64_t ldb, int64_t ldc)
{
    if (!runtime_owns(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!is_operation(transa) || !is_operation(transb) || m < 0 || n < 0 || k < 0 ||
        !holds(lda, transa ? k : m) || !holds(ldb, transb ? n : k) || !holds(ldc, m))
        return CUBLAS_STATUS_INVALID_VALUE;
    return CUBLAS_STATUS_SUCCESS;
}

static int scale_type_of(cublasComputeType_t compute, cudaDataType type_c)
{
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return type_c == CUDA_C_64F ? CUDA_C_64F : CUDA_R_64F;
    default:
        return type_c == CUDA_C_32F ? CUDA_C_32F : CUDA_R_32F;
    }
}

static cublasComputeType_t compute_type_of(cudaDataType scale)
{
    if (scale == CUDA_R_64F || scale == CUDA_C_64F)
        return CUBLAS_COMPUTE_64F;
    return scale == CUDA_R_16F ? CUBLAS_COMPUTE_16F : CUBLAS_COMPUTE_32F;
}

static cublasStatus_t gemm(STRIDED_EX_PARAMS(int64_t), bool indirect)
{
    (void)algo;
    cublasStatus_t status = check(handle, transa, transb, m, n, k, lda, ldb, ldc);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    struct product product = {
        .a = runtime_matrix(a, type_a, lda, stride_a, transa),
        .b = runtime_matrix(b, type_b, ldb, stride_b, transb),
        .c = runtime_matrix(c, type_c, ldc, stride_c, CUBLAS_OP_N),
        .m = m,
        .n = n,
        .k = k,
        .batch = batch,
        .scale_type = scale_type_of(compute, type_c),
        .scalars_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
    };
    product.a.indirect = product.b.indirect = product.c.indirect = indirect;
    product.d = product.c;
    return runtime_launch(&product, alpha, beta, handle->stream);
}

static cublasLtMatrixLayout_t layout_of(cudaDataType type, bool transposed, int64_t rows,
                                        int64_t cols, int64_t ld, int64_t stride, int32_t batch)
{
    cublasLtMatrixLayout_t layout = NULL;
    cublasLtMatrixLayoutCreate(&layout, type, transposed ? cols : rows, transposed ? rows : cols,
                               ld);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                     sizeof batch);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                     sizeof stride);
    return layout;
}

/* The real libcublas imports cublasLtMatmul, so an interposer can meet one call inside another.
 * Here that happens in cublasGemmStridedBatchedEx. */
static cublasStatus_t gemm_through_lt(STRIDED_EX_PARAMS(int64_t))
{
    (void)algo;
    cublasStatus_t status = check(handle, transa, transb, m, n, k, lda, ldb, ldc);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    cublasLtMatmulDesc_t operation = NULL;
    cublasLtMatmulDescCreate(&operation, compute, scale_type_of(compute, type_c));
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transa, sizeof transa);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &transb, sizeof transb);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE,
                                   &handle->pointer_mode, sizeof handle->pointer_mode);
    cublasLtMatrixLayout_t layout_a = layout_of(type_a, transa, m, k, lda, stride_a, batch);
    cublasLtMatrixLayout_t layout_b = layout_of(type_b, transb, k, n, ldb, stride_b, batch);
    cublasLtMatrixLayout_t layout_c = layout_of(type_c, false, m, n, ldc, stride_c, batch);
    status = cublasLtMatmul((cublasLtHandle_t)handle, operation, alpha, a, layout_a, b, layout_b,
                            beta, c, layout_c, c, layout_c, NULL, NULL, 0, handle->stream);
    cublasLtMatrixLayoutDestroy(layout_a);
    cublasLtMatrixLayoutDestroy(layout_b);
    cublasLtMatrixLayoutDestroy(layout_c);
    cublasLtMatmulDescDestroy(operation);
    return status;
}

#define SHAPE handle, transa, transb, m, n, k
/* Defines a call and its 64-bit twin. cuBLAS 11's version script hides the twin. */
#define BOTH(name, params, params_64, call) \
    cublasStatus_t name params              \
    {                                       \
        return call;                        \
    }                                       \
    cublasStatus_t name##_64 params_64      \
    {                                       \
        return call;                        \
    }

#define DEFINE_GEMM(name, T, type)                                                      \
    BOTH(name, (GEMM_PARAMS(int, T)), (GEMM_PARAMS(int64_t, T)),                        \
         gemm(SHAPE, alpha, a, type, lda, 0, b, type, ldb, 0, beta, c, type, ldc, 0, 1, \
              compute_type_of(type), CUBLAS_GEMM_DEFAULT, false))
#define DEFINE_STRIDED(name, T, type)                                                           \
    BOTH(name, (STRIDED_PARAMS(int, T)), (STRIDED_PARAMS(int64_t, T)),                          \
         gemm(SHAPE, alpha, a, type, lda, stride_a, b, type, ldb, stride_b, beta, c, type, ldc, \
              stride_c, batch, compute_type_of(type), CUBLAS_GEMM_DEFAULT, false))
#define DEFINE_MIXED(name, T, type)                                                           \
    BOTH(name, (MIXED_PARAMS(int, T)), (MIXED_PARAMS(int64_t, T)),                            \
         gemm(SHAPE, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, \
              compute_type_of(type), CUBLAS_GEMM_DEFAULT, false))

GEMM_CALLS(DEFINE_GEMM)
STRIDED_CALLS(DEFINE_STRIDED)
MIXED_CALLS(DEFINE_MIXED)
BOTH(cublasGemmEx, (EX_PARAMS(int)), (EX_PARAMS(int64_t)),
     gemm(SHAPE, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, compute,
          algo, false))
BOTH(cublasGemmStridedBatchedEx, (STRIDED_EX_PARAMS(int)), (STRIDED_EX_PARAMS(int64_t)),
     gemm_through_lt(SHAPE, alpha, a, type_a, lda, stride_a, b, type_b, ldb, stride_b, beta, c,
                     type_c, ldc, stride_c, batch, compute, algo))

cublasStatus_t cublasGemmBatchedEx(POINTERS_EX_PARAMS)
{
    return gemm(SHAPE, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, (void *)c, type_c, ldc, 0,
                batch, compute, algo, true);
}
