/* declarations.c: compiles only if the product's and the simulator's cuBLAS declarations agree
 * with NVIDIA's headers. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <stddef.h>

#define SIM_CUBLAS_HAS_TYPES
#include "cublas/api.h"
#include "lib/cuda/hooks/cublas/types.h"

#define CHECK_SIMULATOR(name, value) _Static_assert((name) == (value), #name);
SIM_CUBLAS_CONSTANTS(CHECK_SIMULATOR)

#define CHECK_PRODUCT(prefix, name, value) _Static_assert((int)prefix##name == BLAS_##name, #name);
BLAS_CONSTANTS(CHECK_PRODUCT)

_Static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == 96, "heuristic result");
_Static_assert(offsetof(cublasLtMatmulHeuristicResult_t, state) == 72, "heuristic result");
