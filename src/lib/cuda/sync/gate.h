/* gate.h: every submission of work passes the gate; migration closes it.
 * Entering nests, and a thread that is inside may close the gate itself. */
#ifndef OVERSPILL_GATE_H
#define OVERSPILL_GATE_H

#include <stdbool.h>
#include <stdint.h>

/* Waits while another thread has the gate closed, so never enter under the heap lock. */
void gate_enter(void);
void gate_leave(void);

/* Waits until no other thread is inside. At `deadline` it reopens the gate and returns false. */
bool gate_close(uint64_t deadline);
void gate_open(void);

/* Deadlines are in the nanoseconds of gate_now. */
uint64_t gate_now(void);

/* Sleeps briefly between two polls. False once `deadline` has passed. */
bool gate_pause(uint64_t deadline);

#endif
