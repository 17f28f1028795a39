/* overspill-selftest DRIVER UUID LOCATION NODE HANDLE_TYPES: the library's helper; see trial.h. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/say.h"
#include "base/system.h"
#include "lib/cuda/probe/trial.h"

enum { TIME_LIMIT_SECONDS = 30 };

static void tell(enum verdict verdict)
{
    if (write(STDOUT_FILENO, &(char){(char)verdict}, 1) != 1)
        _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    CUcontext context;

    if (argc != 6) {
        say("%s is started by overspill itself; try `overspill doctor`", TRIAL_HELPER);
        return EXIT_OURS;
    }
    struct trial trial = {.host = {(unsigned)atoi(argv[3]), atoi(argv[4])},
                          .handle_types = (unsigned)atoi(argv[5])};

    prctl(PR_SET_DUMPABLE, 0); /* a crash is an answer, and needs no core */
    alarm(TIME_LIMIT_SECONDS);
    if (setenv("CUDA_VISIBLE_DEVICES", argv[2], 1) != 0 || !driver_load_directly(argv[1]) ||
        cu.cuInit(0) != CUDA_SUCCESS ||
        cu.cuCtxCreate_v2(&context, 0, trial.device) != CUDA_SUCCESS)
        return EXIT_FAILURE;
    tell(VERDICT_FAILS);
    tell(trial_of_vmm(&trial, true));
    (void)cu.cuCtxDestroy_v2(context);
    return EXIT_SUCCESS;
}
