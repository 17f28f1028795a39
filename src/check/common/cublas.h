/* cublas.h: matrix products through whichever cuBLAS the machine has. Each call skips without one.
 */
#ifndef OVERSPILL_CHECK_CUBLAS_H
#define OVERSPILL_CHECK_CUBLAS_H

#include "check/common/api.h"

/* Values of cudaDataType. */
enum { TYPE_FP32 = 0, TYPE_FP16 = 2, TYPE_BF16 = 14 };

struct cublas {
    void *handle;
};

void *cublas_load(void);
int cublas_create(void **handle); /* returns cuBLAS's status */
struct cublas cublas_start(void);

/* A linear layer: `rows` x `side` by `side` x `side`, on the default stream. */
void cublas_multiply(struct cublas cublas, int type, int rows, int side, CUdeviceptr weight,
                     CUdeviceptr input, CUdeviceptr output);

#endif
