/* handle.h: what the files of the cuDNN stand-in share. The numbers here and in them are cuDNN's:
 * its headers come only with its libraries, which are too large to install for that. */
#pragma once

#include "cudart/driver.h"

#define CUDNN_API __attribute__((visibility("default")))

enum status {
    SUCCESS = 0,
    NOT_INITIALIZED = CUDNN_MAJOR > 8 ? 1001 : 1,
    BAD_PARAM = CUDNN_MAJOR > 8 ? 2000 : 3,
    HOST_ALLOCATION_FAILED = CUDNN_MAJOR > 8 ? 4003 : 2,
    EXECUTION_FAILED = CUDNN_MAJOR > 8 ? 5000 : 8,
};

struct handle {
    CUstream stream;
};

/* Launches a kernel on the handle's stream that names these pointers and computes nothing. */
enum status handle_launch(const struct handle *handle, struct stand_in *kernel,
                          const void *const *pointers, size_t count);
