/* training.h: the part of the full check that trains a model, with and without a cap on VRAM. */
#ifndef OVERSPILL_DOCTOR_TRAINING_H
#define OVERSPILL_DOCTOR_TRAINING_H

#include <limits.h>
#include <stdbool.h>

#include "cli/doctor/step.h"

/* Finds a Python that has PyTorch: the one beside `overspill`, else python3 on PATH. If it does, it
 * also puts that PyTorch's cuBLAS, which is the only one that most users have, on LD_LIBRARY_PATH.
 */
bool training_find_python(const char *overspill, char python[PATH_MAX]);

/* Both runs together take at most `limit_ms`. It has stopped if the bits differ. */
void training_compare(char *overspill, char *python, char *script, uint64_t limit_ms,
                      struct step *out);

#endif
