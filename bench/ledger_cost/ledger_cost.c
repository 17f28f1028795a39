/* ledger_cost PROCESSES: that many processes of one job call the ledger as fast as they can. Each
 * prints the nanoseconds of its own CPU time for each kind of call. */
#include "base/size.h"
#include "base/system.h"
#include "lib/process/ledger.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int card;

static void count_traffic(uint64_t bytes)
{
    ledger_count(card, LEDGER_TRAFFIC_BYTES, bytes);
}

static void allocate_vram(uint64_t bytes)
{
    if (!ledger_vram_fits(card, bytes) || !ledger_take_vram(card, bytes))
        abort();
    ledger_give_vram(card, bytes);
}

static void spill(uint64_t bytes)
{
    if (!ledger_ram_fits(bytes) || !ledger_take_ram(card, bytes))
        abort();
    ledger_ram_settled(bytes);
    ledger_give_ram(card, bytes);
}

static double cpu_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void measure(pthread_barrier_t *together)
{
    static const struct {
        void (*call)(uint64_t);
        uint64_t bytes;
        int times;
    } kinds[] = {{count_traffic, 1, 2000000},
                 {allocate_vram, 2 * MIB, 200000},
                 {spill, 2 * MIB, 50000},
                 {spill, 32 * MIB, 5000}};

    ledger_join();
    card = ledger_card((unsigned char[16]){1}, 0, "Benchmark", 24 * GIB);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        pthread_barrier_wait(together);
        double start = cpu_nanoseconds();
        for (int i = 0; i < kinds[kind].times; i++)
            kinds[kind].call(kinds[kind].bytes);
        printf("%.1f ", (cpu_nanoseconds() - start) / kinds[kind].times);
    }
    pthread_barrier_wait(together);
    printf("\n");
}

int main(int argc, char **argv)
{
    unsigned processes = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    pthread_barrier_t *together =
        mmap(NULL, sizeof *together, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t shared;

    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(together, &shared, processes);
    for (unsigned i = 0; i < processes; i++)
        if (fork() == 0) {
            measure(together);
            return 0;
        }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return 1;
    return 0;
}
