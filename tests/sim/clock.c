/* What work costs in simulated time, and what overlaps. */
#include "case.h"

static void multiply(struct simgpu_work *work, const void *args, void *user)
{
    (void)user;
    simgpu_touch(work, *(const uint64_t *)args, 100 * MIB, 4);
    simgpu_flops(work, 1e12, 16);
}

static CUevent timer;

static int64_t microseconds_since_last(void)
{
    CUevent now = new_event(0);
    float milliseconds = 0;
    OK(cuEventRecord(now, NULL));
    OK(cuEventSynchronize(now));
    if (timer)
        OK(cuEventElapsedTime(&milliseconds, timer, now));
    timer = now;
    return (int64_t)(milliseconds * 1000);
}

CASE(clock)
{
    CUdeviceptr near = allocate(100 * MIB), far = mapped(100 * MIB, ON_HOST);
    simgpu_register_kernel(
        &(struct simgpu_kernel){"multiply", &(struct simgpu_param){0, 8}, 1, .run = multiply});
    microseconds_since_last();
    OK(LAUNCH(NULL, "reread_u32", near, 25 * MIB, 8));
    EQUAL(microseconds_since_last(), 3 + 100 * MIB / 450000);
    OK(LAUNCH(NULL, "multiply", far));
    EQUAL(microseconds_since_last(), 3 + 10000 + 400 * MIB / (25000 * 62 / 100));
    mapped(CHUNK, ON_HOST);
    EQUAL(microseconds_since_last(), 50 + 37 + 27);
    EQUAL(statistics().link_bytes, 400 * MIB);

    simgpu_reset_traffic();
    uint64_t calls = statistics().calls;
    OK(simgpu_enqueue_cost(NULL, &(struct simgpu_range){near + MIB, CHUNK, 3}, 1, 0, 0));
    EQUAL(statistics().calls, calls);
    OK(cuCtxSynchronize());
    struct simgpu_page pages[2];
    EQUAL(simgpu_traffic(pages, 2), 2);
    EQUAL(pages[1].address, near + CHUNK);
    EQUAL(pages[1].link_bytes, 3 * MIB);

    CHECK(simgpu_set("time-limit=20"));
    OK(LAUNCH(NULL, "multiply", far));
    FAILS(cuCtxSynchronize(), LAUNCH_TIMEOUT);
}

#define ABOUT(got, wanted) CHECK(llabs((got) - (int64_t)(wanted)) <= 10)

enum { BYTES = 100 << 20, CROSSING_US = BYTES / 25000, COPY_US = 3 + BYTES / 450000 + CROSSING_US };

static int64_t microseconds_to_finish(void)
{
    static uint64_t last;
    OK(cuCtxSynchronize());
    uint64_t before = last;
    last = simgpu_clock_ns();
    return (int64_t)(last - before) / 1000;
}

CASE(link_is_shared)
{
    CUdeviceptr near = allocate(2 * (size_t)BYTES), far = mapped(2 * (size_t)BYTES, ON_HOST);
    CUstream a = new_stream(CU_STREAM_NON_BLOCKING), b = new_stream(CU_STREAM_NON_BLOCKING);
    microseconds_to_finish();

    for (int half = 0; half < 2; half++) {
        CHECK(simgpu_set(half ? "duplex=half" : "duplex=full"));
        OK(cuMemcpyDtoDAsync(near, far, BYTES, a));
        OK(cuMemcpyDtoDAsync(far + BYTES, near + BYTES, BYTES, b));
        ABOUT(microseconds_to_finish(), COPY_US + half * CROSSING_US);
    }
    CHECK(simgpu_set("duplex=full,kernel-link=100"));
    OK(cuMemcpyDtoDAsync(near, far, BYTES, a));
    OK(cuMemcpyDtoDAsync(near + BYTES, far + BYTES, BYTES, b));
    ABOUT(microseconds_to_finish(), COPY_US + CROSSING_US);

    /* Whichever of the two is run first, a copy uses the link while a kernel computes, and the two
     * share it while the kernel reads. */
    for (int first = 0; first < 2; first++) {
        OK(LAUNCH(a, "spin", 10000000));
        OK(LAUNCH(a, "read_u32", far, BYTES / 4));
        OK(cuMemcpyDtoDAsync(near, far, BYTES, b));
        OK(cuStreamSynchronize(first ? a : b));
        ABOUT(microseconds_to_finish(), 10000 + CROSSING_US);

        OK(LAUNCH(a, "read_u32", far, BYTES / 4));
        OK(cuMemcpyDtoDAsync(near, far, BYTES, b));
        OK(cuStreamSynchronize(first ? a : b));
        ABOUT(microseconds_to_finish(), 2 * CROSSING_US);
    }
}

CASE(link_is_never_overbooked)
{
    enum { COPIES = 20000, SMALL = 250000, SMALL_US = SMALL / 25000 };
    CUdeviceptr near = allocate(CHUNK), far = mapped(CHUNK, ON_HOST);
    CUstream streams[3];
    for (int i = 0; i < 3; i++)
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    microseconds_to_finish();
    for (int i = 0; i < 3 * COPIES; i++)
        OK(cuMemcpyDtoDAsync(near, far, SMALL, streams[i / COPIES]));
    CHECK(microseconds_to_finish() >= 3L * COPIES * SMALL_US);
}

CASE(host_time)
{
    CUdeviceptr words = allocate(CHUNK);
    microseconds_to_finish();
    mapped(32 * MIB, ON_HOST);
    ABOUT(microseconds_to_finish(), 865 + 5 + 255 + 140);
    pinned_words(32 * MIB / 4);
    ABOUT(microseconds_to_finish(), 32 * 330);

    CHECK(simgpu_set("vmm-time=flat,pin-time=0,launch-time=10"));
    mapped(32 * MIB, ON_HOST);
    pinned_words(32 * MIB / 4);
    ABOUT(microseconds_to_finish(), 193 + 1 + 36);
    for (int i = 0; i < 50; i++) {
        OK(LAUNCH(NULL, "spin", 0));
        OK(cuMemcpyDtoDAsync(words, words + 4, 4, NULL));
    }
    ABOUT(microseconds_to_finish(), 100 * 10);
    CHECK(!simgpu_set("kernel-link=0"));
}
