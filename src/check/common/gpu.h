/* gpu.h: a card with our kernels on it (kernels.ptx), and clocks. A failure ends the program. */
#ifndef OVERSPILL_CHECK_GPU_H
#define OVERSPILL_CHECK_GPU_H

#include "check/common/api.h"

extern const char kernels_ptx[];

/* Makes that card's primary context current, and loads the kernels. Skips if there is no such card.
 * Launches go to the card that was started last. */
CUcontext gpu_start(CUdevice device);
CUdevice gpu_current(void);
int gpu_attribute(unsigned attribute); /* 0 if the driver does not know it */
size_t gpu_free_bytes(void);
CUstream gpu_stream(void); /* new, and non-blocking */
CUgraphExec gpu_end_capture(CUstream stream);

CUresult launch(const char *kernel, CUstream stream, void **arguments);
CUresult launch_one_thread(const char *kernel, CUstream stream, void **arguments);
CUresult launch_add(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream);
CUresult launch_spin(unsigned milliseconds, CUstream stream);

/* The card's time for the default stream's work between the two calls. */
void stopwatch_start(void);
double stopwatch_milliseconds(void);
double seconds_now(void);

#endif
