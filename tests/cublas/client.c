/* client.c: a library that links cuBLAS, as a Python extension does. */
#include "cublas/api.h"

enum { SIDE = 256 };

/* Multiplies with a handle of its own, once through each library. Returns a status. */
__attribute__((visibility("default"))) int client_multiply(float *a, float *b, float *c)
{
    const float one = 1, zero = 0;
    cublasHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout;
    if (cublasCreate_v2(&handle) ||
        cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
        cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, SIDE, SIDE, SIDE))
        return -1;
    int status = cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, a, SIDE,
                                b, SIDE, &zero, c, SIDE);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasLtMatmul((cublasLtHandle_t)handle, operation, &one, c, layout, b, layout,
                                &zero, a, layout, a, layout, NULL, NULL, 0, NULL);
    cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(operation);
    cublasDestroy_v2(handle);
    return status;
}

/* Compiled as a jump, so the hook's return address is in our caller, which has no cuBLAS. */
__attribute__((visibility("default"))) int client_tail_call(GEMM_PARAMS(int, float))
{
    return cublasSgemm_v2(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
