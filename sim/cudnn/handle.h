/* handle.h: what the files of the cuDNN stand-in share. The numbers here and in them are cuDNN 9's:
 * its headers come only with its libraries, which are too large to install for that. */
#pragma once

#include "cudart/driver.h"

#define CUDNN_API __attribute__((visibility("default")))

enum status {
    SUCCESS = 0,
    NOT_INITIALIZED = 1001,
    BAD_PARAM = 2000,
    HOST_ALLOCATION_FAILED = 4003,
    EXECUTION_FAILED = 5000,
};

struct handle {
    CUstream stream;
};

/* Launches a kernel on the handle's stream that names these pointers and computes nothing. */
enum status handle_launch(const struct handle *handle, struct stand_in *kernel,
                          const void *const *pointers, size_t count);
