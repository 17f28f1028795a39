/* experiments.h: what the experiments share. Each prints what it saw, one finding to a line. */
#ifndef EXPERIMENTS_H
#define EXPERIMENTS_H

#include "kit.h"

/* Memory in "plain", "pinned" or one of vmm_alloc_in's places. Skips if the driver refuses. */
CUdeviceptr place_alloc(const char *place, size_t bytes);

/* The card's time for the default stream's work between the two calls. */
void stopwatch_start(void);
double stopwatch_milliseconds(void);

/* Replaces the one mapping at `at` with `to`, keeping its bytes, as overspill's migration does. */
void migrate(CUdeviceptr at, size_t bytes, const char *to);

/* Skips if there is none. */
void *open_cublas(void);

/* A result without its CUDA_ERROR_ or CUDA_. */
const char *brief(CUresult result);

#endif
