/* preload.h: finding the library, and getting it into the programs that we start. */
#ifndef OVERSPILL_PRELOAD_H
#define OVERSPILL_PRELOAD_H

#include <stdbool.h>

/* Adds the library to LD_PRELOAD, keeping what the user has there. Says why if it cannot. */
bool preload_library(void);

#endif
