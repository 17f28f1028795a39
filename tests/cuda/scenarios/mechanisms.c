/* A plain job, while a driver call that only overspill makes fails from some point on and never
 * recovers. The job is told of no failure, and checks every byte. Simulator only. */
#include <sys/mman.h>

#include "scenarios.h"

/* It makes as few kinds of call as it can, so that all other kinds are overspill's. */
static void plain_job(void)
{
    CUdeviceptr at;

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    struct buffer small = buffer_new(4000), odd = buffer_new(5 * MIB + 4);
    heat_up(&seesaw.side[1], NULL);
    buffer_free(&odd);
    CU(cuMemAllocAsync(&at, SEESAW_BYTES, NULL));
    CU(cuMemcpyDtoDAsync(at, seesaw.side[1].at, SEESAW_BYTES, NULL));
    CU(launch_add(seesaw.side[0].at, at, SEESAW_BYTES, NULL));
    buffer_added(&seesaw.side[0], &seesaw.side[1]);
    CU(cuMemFreeAsync(at, NULL));
    odd = buffer_new(7 * MIB);
    buffer_add(&small, &odd, NULL);
    overspill_check();
    seesaw_free(&seesaw);
    buffer_free(&odd);
    buffer_free(&small);
    overspill_check();
}

/* calls_made CALL...: prints those that the driver got during the job. */
SCENARIO(calls_made)
{
    plain_job();
    for (; *words; words++)
        if (simulator_calls(*words))
            (void)puts(*words);
}

/* The job's exit status. */
static int job_under(const char *call, size_t first, const char *error, bool *fired)
{
    char rule[120];
    pid_t child = child_start();

    if (child)
        return child_wait(child);
    (void)snprintf(rule, sizeof rule, "%s:%zu+=%s", call, first, error);
    simulator_fail(rule);
    plain_job();
    *fired = simulator_stats().injected_failures > 0;
    _exit(0);
}

/* fails_from ERROR GROWTH CALL...: for each call, from its first, second... use on. After the first
 * few, each starting point is GROWTH percent later than the one before. */
SCENARIO(fails_from)
{
    const char *error = next_word();
    size_t growth = next_number(), wrong = 0;
    bool *fired = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    EXPECT(fired != MAP_FAILED);
    for (; *words; words++)
        for (size_t first = 1;; first += 1 + first * growth / 100) {
            int status = job_under(*words, first, error, fired);
            if (status) {
                (void)fprintf(stderr, "WRONG: status %d with %s:%zu+=%s\n", status, *words, first,
                              error);
                wrong++;
            } else if (first == 1 && !*fired) {
                FAIL("%s was never called", *words);
            }
            if (status || !*fired)
                break;
        }
    EXPECT_EQ(wrong, 0);
}
