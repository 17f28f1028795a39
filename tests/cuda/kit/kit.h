/* kit.h: what the test programs share. They use NVIDIA's cuda.h and need nothing of overspill's, so
 * each is an ordinary CUDA program that also runs alone and on a real card.
 *
 *     PROGRAM [--sparse] [--injected] SCENARIO [WORD...]
 *
 * A word that the scenario does not take fails it. With --injected it also fails unless the
 * simulator made one of its driver calls fail.
 *
 * The exit status is 0 if the scenario passed, or one of those below. */
#ifndef KIT_H
#define KIT_H

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "simgpu.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_WRONG = 1, EXIT_OUT_OF_MEMORY = 2, EXIT_SKIPPED = 77 };

/* CUDA 13's header hides this form, which ffmpeg and CUDA 11 and 12 programs call. */
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);

/* Scenarios and their words (main.c) */

#define SCENARIO(name)                                        \
    static void scenario_##name(void);                        \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        scenario_add(#name, scenario_##name);                 \
    }                                                         \
    static void scenario_##name(void)

void scenario_add(const char *name, void (*run)(void));

extern char **words; /* Those not yet taken, up to a NULL. */
const char *next_word(void);
size_t next_number(void);
/* The next word, which has to be one of a list such as "copy memset". */
const char *next_choice(const char *choices);
/* Takes the next word if it is this one. */
bool next_is(const char *name);
bool is(const char *word, const char *name);

/* Checks (check.c). The first that fails ends the program. */

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(truth) ((truth) ? (void)0 : FAIL("expected %s", #truth))
#define EXPECT_EQ(got, wanted) expect_equal(__FILE__, __LINE__, #got, got, wanted)
#define CU_GIVES(call, wanted) expect_result(__FILE__, __LINE__, #call, call, wanted)
#define CU(call) expect_result(__FILE__, __LINE__, #call, call, CUDA_SUCCESS)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void expect_equal(const char *file, int line, const char *what, uint64_t got, uint64_t wanted);
void expect_result(const char *file, int line, const char *call, CUresult got, CUresult wanted);
void expect_same_bytes(const char *what, const void *got, const void *wanted, size_t bytes);
_Noreturn void skip(const char *reason);
const char *result_name(CUresult result);

/* The host (host.c) */

void *host_zeros(size_t bytes);
void host_random(void *to, size_t bytes, uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t limit);
double seconds_now(void);
pthread_t thread_start(void *(*run)(void *), void *argument);
void thread_join(pthread_t thread);
pid_t child_start(void);
/* Its exit status, or 128 plus the signal that killed it. */
int child_wait(pid_t child);
/* Passes a message, and a descriptor unless that is -1, over a Unix socket. */
void message_send(int socket, const void *data, size_t bytes, int descriptor);
int message_receive(int socket, void *data, size_t bytes);
/* Forks, and returns this side's end of a socket to the other. *child is 0 in the child. */
int child_split(pid_t *child);
/* Waits until the other side has come this far too. */
void child_meet(int socket);
/* A library that was built beside this program. */
void *neighbour_open(const char *name);

/* The card (gpu.c) */

/* Makes a card's primary context current, with the kernels loaded. Skips if there is no such card.
 */
CUcontext gpu_start(int ordinal);
/* Loads the kernels into the current context, which must be new or just reset. */
void gpu_load_kernels(void);
CUfunction gpu_kernel(const char *name);
CUdevice gpu_current(void);
int gpu_attribute(CUdevice_attribute attribute);
int gpu_driver_version(void);
size_t gpu_free_bytes(void);
CUstream gpu_stream(void); /* New, and non-blocking. */
CUgraphExec gpu_end_capture(CUstream stream);
/* Takes all free VRAM but `spare` bytes, in plain allocations. Returns how many, up to 256. */
size_t gpu_fill(size_t spare, CUdeviceptr taken[256]);

extern const char kernels_ptx[];
enum { GRID_BLOCKS = 128, BLOCK_THREADS = 256 };
CUresult launch(const char *kernel, CUstream stream, void **arguments);
CUresult launch_one_thread(const char *kernel, CUstream stream, void **arguments);
CUresult launch_add(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream);
CUresult launch_read(CUdeviceptr src, size_t bytes, CUstream stream);
/* Keeps the stream busy, so that work which ought to queue behind it shows if it does not. */
CUresult launch_spin(unsigned milliseconds, CUstream stream);

/* A word that the host and every context can reach, and that starts as 0. */
struct latch {
    _Atomic uint32_t *word;
    CUdeviceptr on_card;
};
struct latch latch_new(size_t count); /* The first of `count` in a row. */
/* Launches a kernel that stays in flight until the word is 1, as a receive from another rank does.
 */
CUresult launch_wait(struct latch latch, CUstream stream);
/* Blocks the stream with a new latch. */
struct latch gpu_block(CUstream stream);
void latch_open(struct latch latch);

/* Has a test build of overspill check its own invariants. Does nothing in any other process. */
void overspill_check(void);

/* The simulator's counters. On a card they are all 0. */
bool simulated(void);
struct simgpu_stats simulator_stats(void);
uint64_t simulator_calls(const char *pattern);
/* Replaces the failures to inject, in the syntax of --fail. Skips on a card. */
void simulator_fail(const char *rules);

/* The program's own virtual memory (vmm.c) */

CUmemAllocationProp vmm_device_properties(CUdevice device);
CUresult vmm_grant(CUdeviceptr at, size_t bytes, CUdevice device);
/* For the current card. `place` is "vram", "numa" (the card's own node) or "host". */
CUmemAllocationProp vmm_properties(const char *place);
/* A range backed by one handle for each `piece` bytes. Only the mappings hold the handles. `place`
 * may also be "mixed": the first half in VRAM and the second in "numa". */
CUresult vmm_alloc_in(const char *place, CUdeviceptr *at, size_t bytes, size_t piece);
CUresult vmm_alloc(CUdeviceptr *at, size_t bytes, size_t piece); /* In VRAM. */
void vmm_free(CUdeviceptr at, size_t bytes);

/* Memory whose contents are known (buffer.c)
 *
 * Word i holds first + i * step, and the sum of two such buffers is another. With --sparse, only
 * the bytes on each side of every 2 MiB border are written and checked, which lets the simulator
 * hold gigabytes at no cost. */

struct buffer {
    CUdeviceptr at;
    size_t bytes;
    uint32_t first, step;
};

extern bool sparse;
struct buffer buffer_at(CUdeviceptr at, size_t bytes); /* Writes a fresh pattern there. */
struct buffer buffer_new(size_t bytes);                /* From cuMemAlloc. */
void buffer_add(struct buffer *dst, const struct buffer *src, CUstream stream);
/* Accounts for an addition that was launched in some other way. */
void buffer_added(struct buffer *dst, const struct buffer *src);
void buffer_check(const struct buffer *buffer);
void buffer_free(struct buffer *buffer); /* Checks it first. */

#endif
