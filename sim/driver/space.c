/* Device addresses: one inaccessible stretch of the process's own, so that they are never host
 * pointers, with a flat page table for look-ups in constant time. */
#include "driver/memory.h"

#include <sys/mman.h>

#ifdef __SANITIZE_THREAD__
#define LARGEST_SPACE (512 * GIB)
#else
#define LARGEST_SPACE (16384 * GIB)
#endif

static uint64_t start, end, highest;
static struct page *pages;
static struct simgpu_page *traffic;
/* Free ranges by the logarithm of their size. Only their first and last pages point to them. */
static LIST_HEAD(, range) bins[64];

static void *reserve(uint64_t bytes, int protection)
{
    void *at = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (at == MAP_FAILED)
        return NULL;
    (void)madvise(at, bytes, MADV_NOHUGEPAGE);
    return at;
}

struct page *page_at(uint64_t address)
{
    return address >= start && address < end ? &pages[(address - start) / PAGE] : NULL;
}

struct simgpu_page *traffic_at(uint64_t address)
{
    return page_at(address) ? &traffic[(address - start) / PAGE] : NULL;
}

static int bin_of(uint64_t size)
{
    return 63 - __builtin_clzll(size);
}

static void add_free(uint64_t base, uint64_t size)
{
    if (!size)
        return;
    struct range *range = zeroed(sizeof *range);
    *range = (struct range){base, size, .kind = FREE};
    page_at(base)->range = page_at(base + size - 1)->range = range;
    LIST_INSERT_HEAD(&bins[bin_of(size)], range, link);
}

static void remove_free(struct range *range)
{
    page_at(range->base)->range = page_at(range->base + range->size - 1)->range = NULL;
    LIST_REMOVE(range, link);
    free(range);
}

static bool open_space(void)
{
    for (uint64_t size = LARGEST_SPACE; !pages && size >= GIB; size /= 2) {
        void *base = reserve(size + PAGE, PROT_NONE);
        if (!base)
            continue;
        pages = reserve(size / PAGE * (sizeof *pages + sizeof *traffic), PROT_READ | PROT_WRITE);
        if (!pages)
            return false;
        traffic = (struct simgpu_page *)(pages + size / PAGE);
        start = round_up((uintptr_t)base, PAGE);
        end = start + size;
        add_free(start, size);
    }
    return pages;
}

static struct range *find_free(uint64_t size, uint64_t alignment, uint64_t hint, uint64_t *base)
{
    struct range *range = page_at(hint) ? page_at(hint)->range : NULL;
    *base = hint;
    if (range && range->kind == FREE && hint % alignment == 0 &&
        hint + size <= range->base + range->size)
        return range;
    for (int bin = bin_of(size); bin < 64; bin++) {
        range = LIST_FIRST(&bins[bin]);
        for (int tries = 0; range && tries < 8; tries++, range = LIST_NEXT(range, link)) {
            *base = round_up(range->base, alignment);
            if (*base + size <= range->base + range->size)
                return range;
        }
    }
    return NULL;
}

CUresult range_take(uint64_t size, uint64_t alignment, uint64_t hint, struct range **range)
{
    REQUIRE_ELSE(size < ABSURD_SIZE && open_space(), OUT_OF_MEMORY);
    size = round_up(size, PAGE);
    uint64_t base;
    struct range *found = find_free(size, larger(alignment, PAGE), hint, &base);
    REQUIRE_ELSE(found, OUT_OF_MEMORY);
    uint64_t low = found->base, high = low + found->size;
    remove_free(found);
    add_free(low, base - low);
    add_free(base + size, high - base - size);

    *range = zeroed(sizeof **range);
    **range = (struct range){base, size, .kind = ALLOCATION};
    for (uint64_t at = base; at < base + size; at += PAGE)
        page_at(at)->range = *range;
    highest = larger(highest, base + size);
    return CUDA_SUCCESS;
}

static uint64_t absorb(uint64_t neighbour)
{
    struct range *range = page_at(neighbour) ? page_at(neighbour)->range : NULL;
    if (!range || range->kind != FREE)
        return 0;
    uint64_t size = range->size;
    remove_free(range);
    return size;
}

void range_give(struct range *range)
{
    memset(page_at(range->base), 0, range->size / PAGE * sizeof *pages);
    uint64_t below = absorb(range->base - 1), above = absorb(range->base + range->size);
    add_free(range->base - below, below + range->size + above);
    free(range);
}

void pages_set(uint64_t base, uint64_t size, struct region *region)
{
    for (uint64_t at = base; at < base + size; at += PAGE)
        page_at(at)->region = region;
}

size_t simgpu_traffic(struct simgpu_page *out, size_t capacity)
{
    LOCKED;
    size_t count = 0;
    for (uint64_t at = start; at < highest; at += PAGE)
        if (traffic_at(at)->address && count++ < capacity)
            out[count - 1] = *traffic_at(at);
    return count;
}

void simgpu_reset_traffic(void)
{
    LOCKED;
    for (uint64_t at = start; at < highest; at += PAGE)
        if (traffic_at(at)->address)
            *traffic_at(at) = (struct simgpu_page){0};
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* The leak checker does not look inside mappings. Tests find leaks with simgpu_get_stats. */
__attribute__((destructor)) static void show_page_table(void)
{
    if (highest)
        __lsan_register_root_region(pages, (highest - start) / PAGE * sizeof *pages);
}
#endif
