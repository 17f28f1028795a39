/* diagnosis.h: why memory ran out and what to do, in words for someone new to all this. */
#ifndef OVERSPILL_DIAGNOSIS_H
#define OVERSPILL_DIAGNOSIS_H

#include "cli/explain/evidence.h"

enum cause {
    CAUSE_NOT_OOM,
    CAUSE_HOST_OOM,
    CAUSE_HUGE_REQUEST,
    CAUSE_CAPPED,
    CAUSE_REFUSED_WITH_FREE,
    CAUSE_OTHER_PROCESS,
    CAUSE_FRAGMENTATION,
    CAUSE_TOO_BIG,
    CAUSE_GPU_OOM,
};

/* Whether running the job under overspill would get it through. */
enum helps { HELPS_NO, HELPS_MAYBE, HELPS_YES };

/* A request of this size exceeds the RAM of nearly any PC, so spilling is no answer to it. */
#define ABSURD_REQUEST (INT64_C(128) << 30)

enum { SENTENCES = 768, LONGEST_COMMAND = 8192, MOST_NOTES = 6, MOST_FIXES = 8, MOST_SHARES = 6 };

struct share {
    const char *key;   /* in JSON */
    const char *label; /* for people */
    int64_t bytes;
};

struct fix {
    char text[SENTENCES];
    char command[LONGEST_COMMAND]; /* empty if there is nothing to type */
};

struct diagnosis {
    enum cause cause;
    bool certain; /* false if the evidence only suggests the cause */
    enum helps helps;
    int64_t request, capacity, gpu; /* or UNKNOWN */
    char summary[SENTENCES];
    int share_count, note_count, fix_count;
    struct share shares[MOST_SHARES]; /* where the memory went */
    char notes[MOST_NOTES][SENTENCES];
    struct fix fixes[MOST_FIXES]; /* the best first */
};

#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))

void diagnosis_say(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE;
void diagnosis_note(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE;
void diagnosis_fix(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE;
/* Gives the last fix a command. */
void diagnosis_command(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE;
/* Does nothing if `bytes` is UNKNOWN. */
void diagnosis_share(struct diagnosis *diagnosis, const char *key, const char *label,
                     int64_t bytes);

/* The word for it in JSON: "too-big". */
const char *cause_name(enum cause cause);

#endif
