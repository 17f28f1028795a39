#include "base/descriptor.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"

struct descriptor descriptor_adopt(int fd)
{
    struct stat file;

    fd = fd_above_streams(fd);
    if (fd < 0 || fstat(fd, &file) != 0)
        return (struct descriptor){0};
    return (struct descriptor){fd, file.st_dev, file.st_ino};
}

int descriptor_number(const struct descriptor *descriptor)
{
    struct stat file;
    bool ours = descriptor->number && fstat(descriptor->number, &file) == 0 &&
                file.st_dev == descriptor->device && file.st_ino == descriptor->inode;

    return ours ? descriptor->number : -1;
}

void descriptor_close(struct descriptor *descriptor)
{
    if (descriptor_number(descriptor) >= 0)
        close(descriptor->number);
    *descriptor = (struct descriptor){0};
}
