/* size.h: byte counts as people write and read them. All units are binary. */
#ifndef OVERSPILL_SIZE_H
#define OVERSPILL_SIZE_H

#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

struct size_text {
    char text[24];
};

/* "512 MiB", "7.47 GiB". The result lives to the end of the calling expression. */
struct size_text size_text(uint64_t bytes);

#endif
