/* advice.h: puts the cause that a log shows into words, and ranks the fixes. */
#ifndef OVERSPILL_ADVICE_H
#define OVERSPILL_ADVICE_H

#include "cli/explain/fixes.h"

void advise(const struct evidence *evidence, struct diagnosis *out);

#endif
