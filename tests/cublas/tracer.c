/* tracer.c: someone else's interposer, preloaded after ours. */
#include <dlfcn.h>
#include <stdio.h>

#include "cublas/api.h"

cublasStatus_t cublasSgemm_v2(GEMM_PARAMS(int, float))
{
    __typeof__(cublasSgemm_v2) *next = dlsym(RTLD_NEXT, "cublasSgemm_v2");
    (void)puts("traced");
    (void)fflush(stdout);
    return next(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
