/* Random allocations, frees, copies, launches and queries, each mirrored in plain host memory. */
#include "scenarios.h"

enum { SLOTS = 20, LONGEST_COPY = 300 << 10 };

struct slot {
    const struct allocator *allocator;
    CUdeviceptr at;
    size_t bytes;
    unsigned char *mirror; /* NULL while the slot is empty. */
};

static uint64_t seed;
static struct allocators allocators;
static struct slot slots[SLOTS];
static unsigned char scratch[LONGEST_COPY];

static size_t below(size_t limit)
{
    return random_below(&seed, limit);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Most spans lie across a 2 MiB border, since only there can the tier change. */
static size_t span_start(const struct slot *slot, size_t bytes)
{
    size_t border = below(slot->bytes / (2 * MIB) + 1) * 2 * MIB, back = below(bytes + 1);
    size_t start = below(4) && border >= back ? border - back : below(slot->bytes);

    return smaller(start, slot->bytes - bytes) & ~(size_t)3;
}

static size_t span_bytes(size_t most)
{
    return 1 + below(smaller(most, below(2) ? 64 : LONGEST_COPY));
}

static void compare(const struct slot *slot, size_t start, size_t bytes)
{
    CU(cuMemcpyDtoH(scratch, slot->at + start, bytes));
    expect_same_bytes(slot->allocator->name, scratch, slot->mirror + start, bytes);
}

static void allocate(struct slot *slot)
{
    static const size_t limits[] = {600, 70 * KIB, 2 * MIB, 3 * MIB, 7 * MIB, 7 * MIB, 40 * MIB};
    const struct allocator *allocator = allocators.items[below(allocators.count)];
    size_t bytes = (below(limits[below(COUNT(limits))]) / allocator->unit + 1) * allocator->unit;
    CUresult result = allocator->alloc(&slot->at, bytes);
    (void)printf("%s of %zu: %s\n", allocator->name, bytes, result_name(result));
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return;
    CU(result);
    for (const struct slot *other = slots; other < slots + SLOTS; other++)
        if (other->mirror)
            EXPECT(slot->at + bytes <= other->at || other->at + other->bytes <= slot->at);
    CU(cuMemsetD8(slot->at, 0, bytes));
    *slot = (struct slot){allocator, slot->at, bytes, host_zeros(bytes)};
}

static void release(struct slot *slot)
{
    for (size_t start = 0; start < slot->bytes; start += LONGEST_COPY)
        compare(slot, start, smaller(LONGEST_COPY, slot->bytes - start));
    slot->allocator->free(slot->at, slot->bytes);
    free(slot->mirror);
    slot->mirror = NULL;
}

static void query(const struct slot *slot, CUdeviceptr at)
{
    CUdeviceptr base;
    unsigned type;

    CU(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, at));
    EXPECT_EQ(type, CU_MEMORYTYPE_DEVICE);
    CU(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, at));
    EXPECT_EQ(base, slot->at);
}

static void between(struct slot *dst, const struct slot *src)
{
    size_t bytes = span_bytes(smaller(dst->bytes, src->bytes));
    size_t to = span_start(dst, bytes), from = span_start(src, bytes);

    if (below(2)) {
        CU(cuMemcpyDtoDAsync(dst->at + to, src->at + from, bytes, NULL));
        memcpy(dst->mirror + to, src->mirror + from, bytes);
        return;
    }
    CU(launch_add(dst->at + to, src->at + from, bytes, NULL));
    for (size_t i = 0; i < bytes / 4; i++)
        ((uint32_t *)(dst->mirror + to))[i] += ((const uint32_t *)(src->mirror + from))[i];
}

static void use(struct slot *slot)
{
    size_t bytes = span_bytes(slot->bytes), start = span_start(slot, bytes), dice = below(40);
    const struct slot *other = &slots[below(SLOTS)];

    if (dice < 4) {
        release(slot);
    } else if (dice < 14) {
        host_random(slot->mirror + start, bytes, &seed);
        CU(cuMemcpyHtoD(slot->at + start, slot->mirror + start, bytes));
    } else if (dice < 18) {
        CU(cuMemsetD8Async(slot->at + start, (unsigned char)bytes, bytes, NULL));
        memset(slot->mirror + start, (unsigned char)bytes, bytes);
    } else if (dice < 24) {
        compare(slot, start, bytes);
    } else if (dice < 28) {
        query(slot, slot->at + start);
    } else if (dice < 29) {
        heat_up(&(struct buffer){.at = slot->at, .bytes = slot->bytes}, NULL);
    } else if (other->mirror && other != slot) {
        between(slot, other);
    }
}

/* model SEED STEPS ALLOCATOR... */
SCENARIO(model)
{
    seed = next_number();
    size_t steps = next_number();
    allocators = next_allocators();

    gpu_start(0);
    while (steps--) {
        struct slot *slot = &slots[below(SLOTS)];
        (slot->mirror ? use : allocate)(slot);
        overspill_check();
    }
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->mirror)
            release(slot);
}
