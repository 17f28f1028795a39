#include "cli/explain/diagnosis.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(text, format)                               \
    do {                                                        \
        va_list arguments;                                      \
        va_start(arguments, format);                            \
        (void)vsnprintf(text, sizeof(text), format, arguments); \
        va_end(arguments);                                      \
    } while (0)

void diagnosis_say(struct diagnosis *diagnosis, const char *format, ...)
{
    FORMAT_INTO(diagnosis->summary, format);
}

void diagnosis_note(struct diagnosis *diagnosis, const char *format, ...)
{
    assert(diagnosis->note_count < MOST_NOTES);
    FORMAT_INTO(diagnosis->notes[diagnosis->note_count], format);
    diagnosis->note_count++;
}

void diagnosis_fix(struct diagnosis *diagnosis, const char *format, ...)
{
    assert(diagnosis->fix_count < MOST_FIXES);
    FORMAT_INTO(diagnosis->fixes[diagnosis->fix_count].text, format);
    diagnosis->fix_count++;
}

void diagnosis_command(struct diagnosis *diagnosis, const char *format, ...)
{
    FORMAT_INTO(diagnosis->fixes[diagnosis->fix_count - 1].command, format);
}

void diagnosis_share(struct diagnosis *diagnosis, const char *key, const char *label, int64_t bytes)
{
    assert(diagnosis->share_count < MOST_SHARES);
    if (bytes != UNKNOWN)
        diagnosis->shares[diagnosis->share_count++] = (struct share){key, label, bytes};
}

const char *cause_name(enum cause cause)
{
    static const char *const names[] = {
        [CAUSE_NOT_OOM] = "not-oom",
        [CAUSE_HOST_OOM] = "host-oom",
        [CAUSE_HUGE_REQUEST] = "huge-request",
        [CAUSE_CAPPED] = "capped",
        [CAUSE_REFUSED_WITH_FREE] = "refused-with-free",
        [CAUSE_OTHER_PROCESS] = "other-process",
        [CAUSE_FRAGMENTATION] = "fragmentation",
        [CAUSE_TOO_BIG] = "too-big",
        [CAUSE_GPU_OOM] = "gpu-oom",
    };
    return names[cause];
}
