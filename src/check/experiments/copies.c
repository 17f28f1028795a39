/* Do copies and memsets work in host backing and across a border, and which of them block? */
#include <stdio.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/forms.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"

/* forms PLACE */
SCENARIO(forms)
{
    const char *place = next_word();

    gpu_start(0);
    /* Mixed memory has its border in the middle. */
    CUdeviceptr one = place_alloc(place, 4 * MIB), other = place_alloc(place, 4 * MIB);
    forms_try(one + 2 * MIB, other + 2 * MIB);
}

/* blocking PLACE: which calls wait for a 100 ms kernel that is ahead of them in their stream? */
SCENARIO(blocking)
{
    static const char *const names[] = {"DtoD",        "DtoDAsync", "MemcpyAsync", "from VRAM",
                                        "from pinned", "to pinned", "Memset",      "MemsetAsync"};
    const size_t bytes = 2 * MIB;

    gpu_start(0);
    const char *place = next_word();
    /* Mixed memory has its border in the middle of these. */
    CUdeviceptr one = place_alloc(place, 4 * MIB) + MIB, other = place_alloc(place, 4 * MIB) + MIB;
    CUdeviceptr vram = place_alloc("plain", bytes), pinned = place_alloc("pinned", bytes);
    for (size_t i = 0; i < COUNT(names); i++) {
        CU(launch_spin(100, NULL));
        double start = seconds_now();
        CUresult result = i == 0   ? cuMemcpyDtoD(one, other, bytes)
                          : i == 1 ? cuMemcpyDtoDAsync(one, other, bytes, NULL)
                          : i == 2 ? cuMemcpyAsync(one, other, bytes, NULL)
                          : i == 3 ? cuMemcpyAsync(one, vram, bytes, NULL)
                          : i == 4 ? cuMemcpyAsync(one, pinned, bytes, NULL)
                          : i == 5 ? cuMemcpyAsync(pinned, one, bytes, NULL)
                          : i == 6 ? cuMemsetD8(one, 0, bytes)
                                   : cuMemsetD8Async(one, 0, bytes, NULL);
        (void)printf("%-12s %s, returned after %.1f ms\n", names[i], brief(result),
                     (seconds_now() - start) * 1e3);
        CU(cuCtxSynchronize());
    }
}
