#include "job/machine/kept_files.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

static struct kept_file *place_of(struct kept_files *kept, const char *path)
{
    struct kept_file *entry = kept->files;

    while (entry->path && strcmp(entry->path, path) != 0) {
        entry++;
        assert(entry < kept->files + KEPT_FILES);
    }
    if (!entry->path && !(entry->path = strdup(path)))
        out_of_ram();
    return entry;
}

/* A sandbox may hide a file for good. That is no different from a kernel that lacks it. */
static bool is_absent(int error)
{
    return error == ENOENT || error == ENOTDIR || error == EACCES || error == EPERM;
}

bool kept_files_read(struct kept_files *kept, const char *path, char *text, size_t size)
{
    struct kept_file *entry = kept ? place_of(kept, path) : NULL;
    /* Opening comes first, since a sandbox that makes these files up may fill them in only then. */
    bool opened = read_text(text, size, "%s", path) >= 0;

    if (opened || is_absent(errno)) {
        if (entry)
            entry->absent = !opened;
        if (entry && opened && !entry->file.number)
            entry->file = descriptor_adopt(open(path, O_RDONLY | O_CLOEXEC));
        return true;
    }
    if (!entry || entry->absent)
        return entry != NULL;

    ssize_t length = pread(descriptor_number(&entry->file), text, size - 1, 0);
    if (length >= 0)
        text[length] = '\0';
    return length >= 0;
}

void kept_files_close(struct kept_files *kept)
{
    for (int i = 0; i < KEPT_FILES; i++) {
        descriptor_close(&kept->files[i].file);
        free(kept->files[i].path);
    }
    *kept = (struct kept_files){0};
}
