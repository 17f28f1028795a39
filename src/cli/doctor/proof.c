#include "cli/doctor/proof.h"

#include "base/system.h"
#include "lib/cuda/driver/driver.h"
#include "lib/cuda/driver/kernel.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define BUFFER_BYTES (4 * MIB)
#define WORDS (BUFFER_BYTES / sizeof(uint32_t))
#define LINK_TEST_BYTES (32 * MIB)

enum { LINK_TRIES = 4, FEWEST_ROUNDS = 16, MOST_ROUNDS = 500, MOVE_MS = 2000 };

/* clang-format off */
#define PROOF_CALLS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGetName) \
    X(cuDeviceGetUuid_v2) X(cuDeviceTotalMem_v2) X(cuCtxCreate_v2) X(cuCtxSynchronize) \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernel) X(cuMemAlloc_v2) \
    X(cuMemFree_v2) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) \
    X(cuMemcpyHtoDAsync_v2) X(cuEventCreate) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuEventElapsedTime)
/* clang-format on */

/* Unlike `cu`, these are what any program gets: the library's hooks. */
static struct driver hooked;
static struct proof *proof;
static size_t (*library_stats)(char *, size_t);

struct work {
    CUfunction add;
    CUdeviceptr sum, term;
    uint32_t *words;
    uint32_t additions;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(proof->failure, sizeof proof->failure, format, arguments);
    va_end(arguments);
    _exit(1);
}

static void check(const char *call, CUresult rc)
{
    const char *name = NULL;

    if (rc == CUDA_SUCCESS)
        return;
    proof->error = (int)rc;
    hooked.cuGetErrorName(rc, &name);
    fail("%s gave %s (%d)", call, name ? name : "an unknown error", rc);
}
#define MUST(call, ...) check(#call, hooked.call(__VA_ARGS__))

static void load_driver(void)
{
    if (!(library_stats = dlsym(RTLD_DEFAULT, "overspill_stats")))
        fail("overspill's library could not be preloaded");
    proof->step = PROOF_LOAD_DRIVER;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library)
        fail("%s", dlerror());
    proof->step = PROOF_INIT;
#define LOAD(name)                              \
    if (!(hooked.name = dlsym(library, #name))) \
        fail("libcuda.so.1 lacks " #name);
    PROOF_CALLS(LOAD)
}

struct figures {
    json_int_t spilled, migrated;
    bool may_migrate;
};

static struct figures figures(void)
{
    struct figures out = {0};
    const char *policy = "";
    char text[4096];

    library_stats(text, sizeof text);
    json_t *stats = json_loads(text, 0, NULL);
    json_unpack(stats, "{s:I, s:I, s:s}", "spilled_bytes", &out.spilled, "migrated_bytes",
                &out.migrated, "policy", &policy);
    out.may_migrate = strcmp(policy, "auto") == 0 || strcmp(policy, "overlap") == 0;
    json_decref(stats);
    return out;
}

static void open_card(CUdevice device)
{
    CUcontext context;
    size_t total;
    int count;

    MUST(cuDriverGetVersion, &proof->cuda_version);
    MUST(cuInit, 0);
    MUST(cuDeviceGetCount, &count);
    if (count == 0)
        check("cuDeviceGetCount", CUDA_ERROR_NO_DEVICE);
    proof->card_count = count;
    MUST(cuDeviceGetUuid_v2, (CUuuid *)proof->uuid, device);
    MUST(cuDeviceGetName, proof->name, sizeof proof->name - 1, device);
    MUST(cuDeviceTotalMem_v2, &total, device);
    proof->total_bytes = total;
    proof->step = PROOF_CONTEXT;
    MUST(cuCtxCreate_v2, &context, 0, device);
}

/* The best of a few copies, since an idle link takes a moment to come up to speed. */
static void measure_link(CUdeviceptr vram)
{
    CUevent start, end;
    void *pinned;

    if (figures().spilled || hooked.cuMemHostAlloc(&pinned, LINK_TEST_BYTES, 0) != CUDA_SUCCESS)
        return;
    MUST(cuEventCreate, &start, 0);
    MUST(cuEventCreate, &end, 0);
    for (int i = 0; i < LINK_TRIES; i++) {
        float ms = 0;
        MUST(cuEventRecord, start, NULL);
        MUST(cuMemcpyHtoDAsync_v2, vram, pinned, LINK_TEST_BYTES, NULL);
        MUST(cuEventRecord, end, NULL);
        MUST(cuEventSynchronize, end);
        MUST(cuEventElapsedTime, &ms, start, end);
        uint64_t speed = ms > 0 ? (uint64_t)(1e3 * LINK_TEST_BYTES / ms) : 0;
        proof->link_bytes_per_second = MAX(proof->link_bytes_per_second, speed);
    }
    MUST(cuMemFreeHost, pinned);
}

static uint32_t first_sum(uint32_t i)
{
    return i * 2654435761u;
}

static uint32_t term(uint32_t i)
{
    return i + 1;
}

static CUdeviceptr upload(uint32_t *words, uint32_t (*value)(uint32_t))
{
    CUdeviceptr buffer;

    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = value(i);
    MUST(cuMemAlloc_v2, &buffer, BUFFER_BYTES);
    MUST(cuMemcpyHtoD_v2, buffer, words, BUFFER_BYTES);
    return buffer;
}

static void add(struct work *work)
{
    uint64_t count = WORDS;
    void *arguments[] = {&work->sum, &work->term, &count};

    MUST(cuLaunchKernel, work->add, 256, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL);
    check("cuCtxSynchronize", hooked.cuCtxSynchronize());
    work->additions++;
}

static void verify(struct work *work)
{
    MUST(cuMemcpyDtoH_v2, work->words, work->sum, BUFFER_BYTES);
    for (uint32_t i = 0; i < WORDS; i++)
        if (work->words[i] != first_sum(i) + work->additions * term(i))
            fail("the result was wrong at byte %zu", i * sizeof(uint32_t));
}

/* With room in VRAM again, bytes that are in use come home by themselves. */
static void move_home(struct work *work, CUdeviceptr ballast)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + MOVE_MS;

    MUST(cuMemFree_v2, ballast);
    while (!figures().migrated && work->additions < MOST_ROUNDS &&
           (work->additions < FEWEST_ROUNDS || clock_ms(CLOCK_MONOTONIC) < deadline))
        add(work);
    add(work);
    verify(work);
    proof->migrated_bytes = figures().migrated;
}

int proof_main(char **argv)
{
    struct work work = {0};
    CUdeviceptr ballast;
    CUmodule module;

    proof = mmap(NULL, sizeof *proof, PROT_READ | PROT_WRITE, MAP_SHARED,
                 (int)strtol(argv[2], NULL, 10), 0);
    if (proof == MAP_FAILED)
        return EXIT_OURS;
    load_driver();
    open_card((int)strtol(argv[1], NULL, 10));

    proof->step = PROOF_MODULE;
    MUST(cuModuleLoadData, &module, KERNEL_PTX);
    MUST(cuModuleGetFunction, &work.add, module, KERNEL_NAME);

    /* The ballast takes all that --vram allows, so what follows must spill. */
    proof->step = PROOF_SPILL;
    MUST(cuMemAlloc_v2, &ballast, PROOF_VRAM);
    measure_link(ballast);
    json_int_t before = figures().spilled;
    work.words = allocate(BUFFER_BYTES);
    work.sum = upload(work.words, first_sum);
    work.term = upload(work.words, term);
    proof->spilled_bytes = figures().spilled - before;
    if (proof->spilled_bytes < 2 * BUFFER_BYTES)
        fail("the memory did not spill");

    proof->step = PROOF_KERNEL;
    add(&work);
    verify(&work);

    proof->step = PROOF_MOVE;
    if (figures().may_migrate)
        move_home(&work, ballast);
    proof->step = PROOF_DONE;
    _exit(0);
}
