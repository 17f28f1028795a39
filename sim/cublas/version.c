#include "cublas/runtime.h"

const int runtime_major = SIM_CUBLAS_MAJOR;
