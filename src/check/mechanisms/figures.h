/* figures.h: what the preloaded library says of this process. A check that passes without the
 * mechanism having acted would prove nothing, so each one asks. */
#ifndef OVERSPILL_CHECK_FIGURES_H
#define OVERSPILL_CHECK_FIGURES_H

#include <stdint.h>

/* The --vram that plan.c gives every mechanism's check. */
#define CHECK_VRAM_OPTION "64M"
#define CHECK_VRAM (UINT64_C(64) << 20)

/* A number from overspill_stats, such as "spilled_bytes". */
uint64_t figure(const char *name);

/* Fails unless the figure is above 0. Returns it in MiB. */
double figure_required(const char *name);

/* Skips if the driver does not let the library move memory. */
void require_migration(void);

#endif
