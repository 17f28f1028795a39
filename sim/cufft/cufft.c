/* A stand-in for the calls through which PyTorch uses cuFFT. A transform launches one kernel that
 * names its input, output and work area, and computes nothing. The numbers are cufft.h's. */
#include "cudart/driver.h"

#include <pthread.h>

enum result {
    SUCCESS,
    INVALID_PLAN,
    ALLOC_FAILED,
    INVALID_VALUE = 4,
    EXEC_FAILED = 6,
    NOT_SUPPORTED = 16
};

/* PyTorch caches up to 4,096 plans for each card. */
enum { MAX_PLANS = 16 * 4096 };

/* A handle is an index into these. */
static struct plan {
    enum { UNUSED, CREATED, MADE } state;
    int allocates_work_area;
    void *work_area;
    CUstream stream;
} plans[MAX_PLANS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define FIND_PLAN(plan, handle)                                                 \
    if ((handle) < 0 || (handle) >= MAX_PLANS || plans[handle].state == UNUSED) \
        return INVALID_PLAN;                                                    \
    struct plan *plan = &plans[handle]

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum result cufftCreate(int *out)
{
    int handle = 0;
    pthread_mutex_lock(&lock);
    while (handle < MAX_PLANS && plans[handle].state != UNUSED)
        handle++;
    if (handle < MAX_PLANS)
        plans[handle] = (struct plan){.state = CREATED, .allocates_work_area = 1};
    pthread_mutex_unlock(&lock);
    *out = handle;
    return handle < MAX_PLANS ? SUCCESS : ALLOC_FAILED;
}

enum result cufftDestroy(int handle)
{
    FIND_PLAN(plan, handle);
    pthread_mutex_lock(&lock);
    plan->state = UNUSED;
    pthread_mutex_unlock(&lock);
    return SUCCESS;
}

enum result cufftSetAutoAllocation(int handle, int allocate)
{
    FIND_PLAN(plan, handle);
    plan->allocates_work_area = allocate;
    return SUCCESS;
}

enum result cufftSetWorkArea(int handle, void *area)
{
    FIND_PLAN(plan, handle);
    plan->work_area = area;
    return SUCCESS;
}

enum result cufftSetStream(int handle, CUstream stream)
{
    FIND_PLAN(plan, handle);
    plan->stream = stream;
    return SUCCESS;
}

/* The work area holds one complex float for each element, the least that NVIDIA says to expect. */
enum result cufftXtMakePlanMany(int handle, int rank, const long long *sizes, long long *in_sizes,
                                long long in_stride, long long in_distance, int in_type,
                                long long *out_sizes, long long out_stride, long long out_distance,
                                int out_type, long long batch, size_t *work_bytes, int type)
{
    FIND_PLAN(plan, handle);
    if (rank < 1 || rank > 3 || batch < 1)
        return INVALID_VALUE;
    if (plan->allocates_work_area)
        return NOT_SUPPORTED;
    *work_bytes = 2 * sizeof(float) * batch;
    for (int i = 0; i < rank; i++)
        *work_bytes *= sizes[i];
    plan->state = MADE;
    return SUCCESS;
}

enum result cufftXtExec(int handle, void *input, void *output, int direction)
{
    static struct stand_in kernel = {.name = "fft_stand_in"};
    FIND_PLAN(plan, handle);
    if (plan->state != MADE)
        return INVALID_PLAN;
    const void *pointers[] = {input, output, plan->work_area};
    return driver_start() || driver_launch(&kernel, pointers, 3, plan->stream) ? EXEC_FAILED
                                                                               : SUCCESS;
}

// NOLINTEND(misc-unused-parameters)
#pragma GCC visibility pop
