/* The kernels that are known by name. They use only what simgpu.h offers to any stand-in. */
#include "driver/module.h"

enum { BATCH = 4096, PAGE_WORDS = 1024 };

/* Each argument of a built-in kernel starts at a multiple of 8 bytes. */
static uint64_t argument(const void *args, int index)
{
    return ((const uint64_t *)args)[index];
}

static uint32_t argument32(const void *args, int index)
{
    return ((const uint32_t *)args)[2 * index];
}

static uint32_t pattern(uint32_t seed, uint64_t index)
{
    return seed + (uint32_t)index * 2654435761U;
}

/* Not inlined, so that its buffers are not in every frame of the recursion. */
__attribute__((noinline)) static void add_page(struct simgpu_work *work, uint64_t to, uint64_t from,
                                               uint64_t count)
{
    uint32_t sums[PAGE_WORDS], terms[PAGE_WORDS];
    simgpu_read(work, sums, to, 4 * count);
    simgpu_read(work, terms, from, 4 * count);
    for (uint64_t j = 0; j < count; j++)
        sums[j] += terms[j];
    simgpu_write(work, to, sums, 4 * count);
}

/* Halves the range, so that the time goes with the bytes that were ever written. */
static void add_written(struct simgpu_work *work, uint64_t to, uint64_t from, uint64_t count)
{
    if (simgpu_untouched(work, from, 4 * count))
        return;
    if (count <= PAGE_WORDS) {
        add_page(work, to, from, count);
        return;
    }
    uint64_t half = (count / PAGE_WORDS + 1) / 2 * PAGE_WORDS;
    add_written(work, to, from, half);
    add_written(work, to + 4 * half, from + 4 * half, count - half);
}

static void add(struct simgpu_work *work, uint64_t to, uint64_t from, uint64_t count)
{
    simgpu_touch(work, from, 4 * count, 1);
    simgpu_touch(work, to, 4 * count, 1);
    simgpu_touch(work, to, 4 * count, 1);
    add_written(work, to, from, count);
}

static void add_to_word(struct simgpu_work *work, uint64_t address, uint32_t amount)
{
    uint32_t word;
    simgpu_read(work, &word, address, sizeof word);
    word += amount;
    simgpu_write(work, address, &word, sizeof word);
}

#define KERNEL(type, name) \
    static type name(struct simgpu_work *work, const void *args, __attribute__((unused)) void *user)

KERNEL(void, add_u32)
{
    add(work, argument(args, 0), argument(args, 1), argument(args, 2));
}

KERNEL(void, add_struct)
{
    add(work, argument(args, 1), argument(args, 3), argument(args, 0));
}

KERNEL(void, read_u32)
{
    simgpu_touch(work, argument(args, 0), 4 * argument(args, 1), 1);
}

KERNEL(void, reread_u32)
{
    simgpu_touch(work, argument(args, 0), 4 * argument(args, 1), argument32(args, 2));
}

KERNEL(void, fill_u32)
{
    uint64_t to = argument(args, 0), count = argument(args, 1);
    uint32_t words[BATCH], seed = argument32(args, 2);
    simgpu_touch(work, to, 4 * count, 1);
    for (uint64_t i = 0, n; i < count; i += n) {
        n = smaller(count - i, BATCH);
        for (uint64_t j = 0; j < n; j++)
            words[j] = pattern(seed, i + j);
        simgpu_write(work, to + 4 * i, words, 4 * n);
    }
}

KERNEL(void, check_u32)
{
    uint64_t from = argument(args, 0), count = argument(args, 1);
    uint32_t words[BATCH], seed = argument32(args, 2), wrong = 0;
    simgpu_touch(work, from, 4 * count, 1);
    for (uint64_t i = 0, n; i < count; i += n) {
        n = smaller(count - i, BATCH);
        simgpu_read(work, words, from + 4 * i, 4 * n);
        for (uint64_t j = 0; j < n; j++)
            wrong += words[j] != pattern(seed, i + j);
    }
    add_to_word(work, argument(args, 3), wrong);
}

KERNEL(bool, flag_is_set)
{
    return simgpu_read_flag(work, argument(args, 0)) == argument32(args, 1);
}

KERNEL(void, big_local)
{
    add_to_word(work, argument(args, 0), 1);
}

KERNEL(void, spin)
{
    simgpu_flops(work, (double)argument(args, 0) * 16e3, 32);
}

#define PARAMS(...)                                       \
    .params = (const struct simgpu_param[]){__VA_ARGS__}, \
    .param_count = COUNT(((const struct simgpu_param[]){__VA_ARGS__}))

static const struct simgpu_kernel built_in[] = {
    {"add_u32", PARAMS({0, 8}, {8, 8}, {16, 8}), .run = add_u32},
    {"add_struct", PARAMS({0, 32}), .run = add_struct},
    {"read_u32", PARAMS({0, 8}, {8, 8}), .run = read_u32},
    {"reread_u32", PARAMS({0, 8}, {8, 8}, {16, 4}), .run = reread_u32},
    {"fill_u32", PARAMS({0, 8}, {8, 8}, {16, 4}), .run = fill_u32},
    {"check_u32", PARAMS({0, 8}, {8, 8}, {16, 4}, {24, 8}), .run = check_u32},
    {"wait_u32", PARAMS({0, 8}, {8, 4}), .ready = flag_is_set},
    {"big_local", PARAMS({0, 8}), .run = big_local, .local_bytes = 4096},
    {"spin", PARAMS({0, 8}), .run = spin},
};

/* Queued work may still point to a kernel that was registered anew, so none is ever freed. */
struct registration {
    struct simgpu_kernel kernel;
    struct registration *replaced;
};

static void *registered; /* A tsearch tree. */

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct simgpu_kernel *)a)->name, ((const struct simgpu_kernel *)b)->name);
}

void simgpu_register_kernel(const struct simgpu_kernel *kernel)
{
    LOCKED;
    struct registration *copy = zeroed(sizeof *copy);
    copy->kernel = *kernel;
    copy->kernel.name = duplicate(kernel->name, strlen(kernel->name) + 1);
    copy->kernel.params = duplicate(kernel->params, kernel->param_count * sizeof *kernel->params);
    struct registration **slot = tsearch(copy, &registered, compare);
    if (*slot != copy)
        copy->replaced = *slot;
    *slot = copy;
}

const struct simgpu_kernel *kernel_named(const char *name)
{
    struct simgpu_kernel **found =
        tfind(&(struct simgpu_kernel){.name = name}, &registered, compare);
    for (size_t i = 0; !found && i < COUNT(built_in); i++)
        if (strcmp(built_in[i].name, name) == 0)
            return &built_in[i];
    return found ? *found : NULL;
}
