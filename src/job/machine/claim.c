#include "job/machine/claim.h"

#include "base/system.h"

#include <fcntl.h>
#include <unistd.h>

/* Two million places of 4 TiB each fill a file's offsets. */
#define PLACE_SIZE (INT64_C(1) << 42)
#define PLACES (INT64_MAX / PLACE_SIZE)

struct claim claim_open(const char *path)
{
    return (struct claim){.file = descriptor_adopt(open(path, O_RDONLY | O_CLOEXEC)),
                          .start = (int64_t)(random_number() % PLACES) * PLACE_SIZE};
}

void claim_set(struct claim *claim, uint64_t bytes)
{
    if (bytes >= PLACE_SIZE)
        bytes = PLACE_SIZE - 1;
    if (bytes == claim->bytes)
        return;
    /* Only the difference changes, so others never see less than both counts. */
    bool grows = bytes > claim->bytes;
    struct flock lock = {.l_type = grows ? F_RDLCK : F_UNLCK,
                         .l_start = claim->start + (off_t)(grows ? claim->bytes : bytes),
                         .l_len = (off_t)(grows ? bytes - claim->bytes : claim->bytes - bytes)};
    if (fcntl(descriptor_number(&claim->file), F_OFD_SETLK, &lock) == 0)
        claim->bytes = bytes;
}

/* The kernel names any one lock in a range, so we then search on both sides of it. */
static uint64_t sum_places(int fd, int64_t first, int64_t end)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = first * PLACE_SIZE, .l_len = (end - first) * PLACE_SIZE};

    if (first >= end || fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    int64_t place = lock.l_start / PLACE_SIZE;
    if (lock.l_start % PLACE_SIZE || lock.l_len == 0 || lock.l_len >= PLACE_SIZE)
        return 0; /* some other program's lock */
    return lock.l_len + sum_places(fd, first, place) + sum_places(fd, place + 1, end);
}

uint64_t claim_others(const struct claim *claim)
{
    return sum_places(descriptor_number(&claim->file), 0, PLACES);
}

void claim_close(struct claim *claim)
{
    descriptor_close(&claim->file);
}
