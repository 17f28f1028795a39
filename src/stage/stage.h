/* stage.h: copies of spilled matrix operands in VRAM, made in stream order. */
#ifndef OVERSPILL_STAGE_H
#define OVERSPILL_STAGE_H

#include "driver/types.h"

/* The context was destroyed or reset, and its buffer and events with it. */
void stage_context_ended(CUcontext context);

#endif
