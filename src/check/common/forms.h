/* forms.h: the main forms of copy and memset, each checked byte for byte. */
#ifndef OVERSPILL_CHECK_FORMS_H
#define OVERSPILL_CHECK_FORMS_H

#include "check/common/api.h"

/* Tries each form on the 128 KiB around `dst` and `src`, which may be borders between tiers: once
 * behind a busy kernel, and once in a graph. Prints the outcome, and returns how many tries were
 * refused or wrong. */
int forms_try(CUdeviceptr dst, CUdeviceptr src);

#endif
