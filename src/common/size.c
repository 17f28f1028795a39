#include "common/size.h"

#include <stdio.h>

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct size_text out;
    double value = (double)bytes;
    int unit = 0;

    for (; value >= 1024; unit++)
        value /= 1024;
    (void)snprintf(out.text, sizeof out.text, "%.*g %s", value < 999.5 ? 3 : 4, value, units[unit]);
    return out;
}
