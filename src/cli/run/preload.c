#include "cli/run/preload.h"

#include "base/say.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "liboverspill.so"

/* The loader splits LD_PRELOAD at spaces and colons, expands $NAME, and has no way to quote. */
static const char special[] = " :$";

static bool find_library(char path[PATH_MAX])
{
    static const char *const places[] = {"../libexec/overspill", "../lib"};
    char folder[PATH_MAX], candidate[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", folder)) {
        say("cannot find my own program through /proc/self/exe: %s", strerror(errno));
        return false;
    }
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT(places); i++) {
        (void)snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY, folder, places[i]);
        if (realpath(candidate, path) && access(path, R_OK) == 0)
            return true;
    }
    say("cannot read %s/%s/" LIBRARY "; install overspill again",
        text_printable(candidate, sizeof candidate, folder), places[0]);
    return false;
}

/* The link stays: processes that outlive us still start programs through it. */
static bool link_under(const char *parent, const char *child, char path[PATH_MAX])
{
    char link[PATH_MAX] = "", target[PATH_MAX];
    struct stat folder;

    if (!parent || parent[0] != '/' || strpbrk(parent, special))
        return false;
    text_add(link, sizeof link, "%s%s", parent, child);
    mkdir(link, S_IRWXU);
    text_add(link, sizeof link, "/overspill-%u", geteuid());
    mkdir(link, S_IRWXU);
    /* Whoever can write in this folder chooses what is loaded into our programs. */
    if (lstat(link, &folder) != 0 || !S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() ||
        folder.st_mode & (S_IWGRP | S_IWOTH))
        return false;
    text_add(link, sizeof link, "/%016" PRIx64 "-" LIBRARY, hash_bytes(0, path, strlen(path)));
    if ((symlink(path, link) != 0 && errno != EEXIST) || !realpath(link, target) ||
        strcmp(target, path) != 0)
        return false;
    memcpy(path, link, PATH_MAX);
    return true;
}

static bool is_sanitizer(const char *entry)
{
    const char *name = basename(entry);

    return strncmp(name, "libasan.", 8) == 0 || strncmp(name, "libtsan.", 8) == 0 ||
           strncmp(name, "libclang_rt.", 12) == 0;
}

/* We go first, so that we see the program's calls before any other interposer. Only a sanitizer's
 * runtime, which refuses to start otherwise, stays ahead. */
static bool set_preload(const char *library)
{
    const char *old = getenv("LD_PRELOAD");
    size_t length = old ? strlen(old) : 0, size = length + PATH_MAX + 2;
    char *entries = allocate(length + 1), *rest = entries, *list = allocate(size);
    bool placed = false;

    memcpy(entries, old ? old : "", length);
    for (char *entry; (entry = strsep(&rest, " :"));) {
        if (!entry[0] || strstr(basename(entry), LIBRARY))
            continue; /* an outer overspill's: two copies would both hook every call */
        if (!placed && !is_sanitizer(entry)) {
            text_add(list, size, ":%s", library);
            placed = true;
        }
        text_add(list, size, ":%s", entry);
    }
    if (!placed)
        text_add(list, size, ":%s", library);
    bool ok = setenv("LD_PRELOAD", list + 1, 1) == 0;
    free(entries);
    free(list);
    return ok;
}

bool preload_library(void)
{
    char path[PATH_MAX], shown[PATH_MAX];

    if (!find_library(path))
        return false;
    if (strpbrk(path, special) && !link_under(getenv("XDG_CACHE_HOME"), "", path) &&
        !link_under(getenv("HOME"), "/.cache", path) && !link_under("/tmp", "", path)) {
        say("LD_PRELOAD cannot name %s, and no link to it could be made. Set XDG_CACHE_HOME to a "
            "folder of yours that has no space, colon or $ in its path.",
            text_printable(shown, sizeof shown, path));
        return false;
    }
    return set_preload(path);
}
