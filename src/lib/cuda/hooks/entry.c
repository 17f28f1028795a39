/* The life of the library in a process, and the hooks that need only their flags. */
#include "lib/cuda/hooks/entry.h"

#include <pthread.h>

#include "base/say.h"
#include "lib/cuda/move/balance.h"
#include "lib/cuda/move/migrate.h"

_Atomic enum stage_of_life entry_life;

/* The driver refuses every call in the child of a process that has used it. Our locks may be held
 * by threads that the child does not have, so it touches none of them. */
static void become_inert(void)
{
    entry_life = LIFE_FORKED;
}

void entry_start(void)
{
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

    if (entry_life != LIFE_UNSTARTED)
        return;
    pthread_mutex_lock(&starting);
    if (entry_life == LIFE_UNSTARTED) {
        pthread_atfork(NULL, NULL, become_inert);
        heap_start();
        entry_life = LIFE_RUNNING;
    }
    pthread_mutex_unlock(&starting);
}

bool entry_catch_up(void)
{
    int count;

    if (entry_life == LIFE_UNSTARTED && cu.cuDeviceGetCount(&count) == CUDA_SUCCESS)
        entry_start();
    return entry_life == LIFE_RUNNING;
}

void entry_before(unsigned flags)
{
    if (flags & INTEROP)
        migrate_forbid("memory shared with OpenGL, Vulkan or another API");
    if (flags & LAUNCHES && heap_has_spilled)
        balance_at_launch();
}

void entry_after(unsigned flags, CUresult rc)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    if (rc == CUDA_SUCCESS && flags & WAITS)
        heap_after_wait(flags & WHOLE_CARD);
    if (rc == CUDA_ERROR_ILLEGAL_ADDRESS && migrate_happened() &&
        !atomic_flag_test_and_set(&warned))
        say("the GPU met a bad address after memory had been moved. If the job has no such bug of "
            "its own, run it with --policy stage, which moves nothing, and please report this.");
}

PASSED_HOOKS(DEFINE_HOOK)
