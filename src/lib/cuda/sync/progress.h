/* progress.h: tells a GPU that is working through a long queue from one that is stuck. */
#ifndef OVERSPILL_CUDA_SYNC_PROGRESS_H
#define OVERSPILL_CUDA_SYNC_PROGRESS_H

#include <stdbool.h>

/* Before each launch of a job that has spilled. Every so often it leaves a fence behind. */
void progress_note_launch(void);

/* Whether the GPU has passed any of those since the last call. */
bool progress_was_made(void);

#endif
