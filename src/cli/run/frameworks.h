/* frameworks.h: the settings that other people's frameworks need under our options. */
#ifndef OVERSPILL_FRAMEWORKS_H
#define OVERSPILL_FRAMEWORKS_H

/* For --advertise: has JAX and TensorFlow take memory as they need it, through their own variables.
 * A framework for which the user has set any such variable is left as it is. */
void frameworks_allocate_on_demand(void);

#endif
