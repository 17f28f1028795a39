/* advice_gpu.h: the advice for a failure on the card. */
#ifndef OVERSPILL_ADVICE_GPU_H
#define OVERSPILL_ADVICE_GPU_H

#include "cli/explain/judge.h"

/* `out` has its cause and figures already. */
void advise_gpu(const struct evidence *evidence, const struct card *card, struct diagnosis *out);

#endif
