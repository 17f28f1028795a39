#include "cli/run/frameworks.h"

#include "base/system.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MOST_VARIABLES = 4 };

/* By default these take most of the GPU's memory as they start. Under --advertise that is most of
 * the RAM budget too, however small the job. Each row has all the variables that say how one
 * framework takes memory, with the value that we give to it, if any. */
static const struct variable {
    const char *name, *value;
} frameworks[][MOST_VARIABLES + 1] = {
    /* JAX's own pool grows by doubling, which would spill up to twice what the job holds. */
    {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
     {"XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"},
     {"XLA_CLIENT_MEM_FRACTION", NULL},
     {"XLA_PYTHON_CLIENT_MEM_FRACTION", NULL}},
    {{"TF_FORCE_GPU_ALLOW_GROWTH", "true"}, {"TF_GPU_ALLOCATOR", NULL}},
};

static bool any_is_set(const struct variable *variables)
{
    for (const struct variable *each = variables; each->name; each++) {
        const char *value = getenv(each->name);
        if (value && *value)
            return true;
    }
    return false;
}

void frameworks_allocate_on_demand(void)
{
    for (size_t i = 0; i < COUNT(frameworks); i++) {
        if (any_is_set(frameworks[i]))
            continue;
        for (const struct variable *each = frameworks[i]; each->name; each++)
            if (each->value)
                setenv(each->name, each->value, 1);
    }
}
