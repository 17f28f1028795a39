/* without_cublas.c: a program that uses cuBLAS only if it finds it in the process. */
#include <dlfcn.h>
#include <stdio.h>

extern int cublasSgemm_v2(void) __attribute__((weak));
extern int cublasLtMatmul(void) __attribute__((weak));

int main(void)
{
    int found = cublasSgemm_v2 || cublasLtMatmul || dlsym(RTLD_DEFAULT, "cublasGemmEx") ||
                dlsym(RTLD_NEXT, "cublasGemmEx") || dlsym(dlopen(NULL, RTLD_NOW), "cublasLtMatmul");
    (void)puts(found ? "found" : "absent");
    return 0;
}
