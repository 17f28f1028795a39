#include "job/terms/terms.h"

const char *policy_name(enum policy policy)
{
    static const char *const names[] = {"off", "spill", "stage", "auto", "overlap"};
    return names[policy];
}

const char *shortage_name(enum shortage_cause cause)
{
    static const char *const names[SHORTAGE_CAUSES] = {"none",   "ram_budget", "machine",  "cgroup",
                                                       "driver", "policy_off", "card_full"};
    return names[cause];
}
