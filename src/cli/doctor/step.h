/* step.h: runs one step of the full check as a process of its own, within a time limit. */
#ifndef OVERSPILL_DOCTOR_STEP_H
#define OVERSPILL_DOCTOR_STEP_H

#include <stdint.h>

enum step_end { STEP_DONE, STEP_SKIPPED, STEP_STOPPED };

struct step {
    enum step_end end;
    char output[8192]; /* the start of its standard output */
    char reason[1200]; /* why it was skipped or stopped */
};

/* `words[0]` is looked for on PATH. A limit of 0 means that there is no time to run it. */
void step_run(char *const words[], uint64_t limit_ms, struct step *out);

/* The last line in a file, made printable and without our own prefix. */
void read_last_line(int fd, char *out, unsigned size);

#endif
