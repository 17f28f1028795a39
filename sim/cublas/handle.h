#ifndef SIM_CUBLAS_HANDLE_H
#define SIM_CUBLAS_HANDLE_H

#include "cublas/runtime.h"

struct cublasContext {
    struct stamp stamp;
    CUstream stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
};

#endif
