#include "check/mechanisms/figures.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "check/common/scenario.h"

/* The text that follows the name and its colon. */
static const char *value_of(const char *name)
{
    static _Thread_local char json[4096];
    size_t (*stats)(char *, size_t) = dlsym(RTLD_DEFAULT, "overspill_stats");
    char key[64];

    if (!stats)
        fail("overspill's library is not loaded");
    stats(json, sizeof json);
    int length = snprintf(key, sizeof key, "\"%s\": ", name);
    const char *found = strstr(json, key);
    if (!found)
        fail("the library has no figure called %s", name);
    return found + length;
}

uint64_t figure(const char *name)
{
    return strtoull(value_of(name), NULL, 10);
}

double figure_required(const char *name)
{
    uint64_t bytes = figure(name);

    if (bytes == 0)
        fail("the bytes were right, but %s is 0, so nothing was proved", name);
    return (double)bytes / MIB;
}

void require_migration(void)
{
    if (strncmp(value_of("policy"), "\"auto\"", strlen("\"auto\"")) != 0)
        skip("this driver does not let memory move");
}
