#include "cli/run/pytorch_layer.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/run/preload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_layer(const char *folder)
{
    char path[PATH_MAX] = "";

    text_add(path, sizeof path, "%s/overspill_layer", folder);
    return folder[0] == '/' && access(path, F_OK) == 0;
}

void pytorch_layer_offer(const struct options *options)
{
    const char *old = getenv("PYTHONPATH"), *off = getenv("OVERSPILL_NO_PYTORCH_LAYER");
    size_t length = old ? strlen(old) : 0, size = length + PATH_MAX + 2;
    char *entries = memcpy(allocate(length + 1), old ? old : "", length), *list = allocate(size);
    char folder[PATH_MAX];

    if (options->policy >= POLICY_AUTO && (!off || !off[0] || strcmp(off, "0") == 0) &&
        preload_find("python", folder))
        text_add(list, size, ":%s", folder);
    /* An empty variable has no entries, but an empty entry stands for the current folder. */
    for (char *rest = length ? entries : NULL, *entry; (entry = strsep(&rest, ":"));)
        if (!is_layer(entry)) /* an outer overspill's, whose options no longer hold */
            text_add(list, size, ":%s", entry);
    if (list[0])
        setenv("PYTHONPATH", list + 1, 1);
    else if (length)
        unsetenv("PYTHONPATH");
    free(entries);
    free(list);
}
