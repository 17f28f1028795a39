/* hint.h: one line for a job that failed although we never refused it memory. */
#ifndef OVERSPILL_HINT_H
#define OVERSPILL_HINT_H

#include "cli/explain/invocation.h"

/* Says nothing unless the library saw a likely cause. */
void hint_say(const struct snapshot *snapshot, const struct invocation *invocation,
              struct job_end end);

#endif
