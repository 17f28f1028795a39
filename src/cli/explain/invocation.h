/* invocation.h: how the user started a job. It tells which program that is and which settings are
 * on, and writes the same command again with changes. */
#ifndef OVERSPILL_INVOCATION_H
#define OVERSPILL_INVOCATION_H

#include "cli/explain/diagnosis.h"
#include "job/ledger/options.h"
#include "job/ledger/snapshot.h"

enum { SETTINGS_ROOM = 256 << 10 };

struct invocation {
    const struct options *options;
    char *const *command;
    const struct program *program; /* that of PROGRAM_NONE has no remedies */
    bool is_wrapped;               /* the command is a shell script or the like that starts it */
    bool may_train;                /* it runs Python, and gradient checkpointing is not on */
    /* The command lines of the job, the files of settings that it names, and Ollama's variables. */
    char settings[SETTINGS_ROOM];
};

/* The caller frees it. It borrows `options` and `command`. */
struct invocation *invocation_read(const struct snapshot *snapshot, const struct options *options,
                                   char *const *command);

/* Whether the remedy applies to this job, and is not on yet. */
bool invocation_lacks(const struct invocation *invocation, const struct remedy *remedy);

/* Whether remedies that are added to the command would reach the program. */
bool invocation_takes_remedies(const struct invocation *invocation);

struct change {
    enum option_id option; /* of overspill's */
    const char *value;     /* NULL to leave that option as it is; "" for one that takes no value */
    const struct remedy *remedies[2];
};

struct command_line {
    char text[LONGEST_COMMAND];
};

struct command_line invocation_line(const struct invocation *invocation, struct change change);

#endif
