#include "driver/store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SYSTEM_PAGE = 4096,
    LEAF = 16 << 10,
    LEAVES = 128,
    BLOCK = LEAF * LEAVES,
    WORTH_A_SYSCALL = 64 << 10,
};

struct leaf {
    uint64_t refs;
    char bytes[];
};

struct block {
    struct leaf *leaves[LEAVES];
};

static struct store *shared[MAX_SHARES];
static const char zeros[LEAF];

static uint64_t left_in(uint64_t unit, uint64_t offset, uint64_t bytes)
{
    return smaller(bytes, unit - offset % unit);
}

static struct leaf *leaf_at(const struct store *store, uint64_t offset)
{
    const struct block *block = store->blocks ? store->blocks[offset / BLOCK] : NULL;
    return block ? block->leaves[offset / LEAF % LEAVES] : NULL;
}

static void drop_leaf(struct leaf *leaf)
{
    if (leaf && !--leaf->refs)
        free(leaf);
}

static void set_leaf(struct store *store, uint64_t offset, struct leaf *leaf)
{
    if (!store->blocks)
        store->blocks = zeroed((store->size / BLOCK + 1) * sizeof *store->blocks);
    struct block **block = &store->blocks[offset / BLOCK];
    if (!*block)
        *block = zeroed(sizeof **block);
    struct leaf **slot = &(*block)->leaves[offset / LEAF % LEAVES];
    if (leaf)
        leaf->refs++;
    drop_leaf(*slot);
    *slot = leaf;
}

/* With `whole`, the caller will overwrite the whole leaf. */
static char *writable(struct store *store, uint64_t offset, bool whole)
{
    struct leaf *leaf = leaf_at(store, offset);
    if (!leaf || leaf->refs > 1) {
        uint64_t size = smaller(store->size, LEAF);
        struct leaf *fresh = resized(NULL, sizeof *fresh + size);
        fresh->refs = 0;
        if (!whole)
            memcpy(fresh->bytes, leaf ? leaf->bytes : zeros, size);
        set_leaf(store, offset, fresh);
        leaf = fresh;
    }
    return leaf->bytes + offset % LEAF;
}

static void drop_blocks(struct store *store)
{
    for (uint64_t i = 0; store->blocks && i <= store->size / BLOCK; i++) {
        for (int j = 0; store->blocks[i] && j < LEAVES; j++)
            drop_leaf(store->blocks[i]->leaves[j]);
        free(store->blocks[i]);
    }
    free((void *)store->blocks);
    store->blocks = NULL;
}

static uint64_t file_offset(const struct store *store)
{
    return machine_open()->shares[store->share].offset;
}

static bool shared_has_data(const struct store *store, uint64_t offset, uint64_t *run)
{
    off_t start = (off_t)(file_offset(store) + offset);
    off_t data = lseek(share_file(), start, SEEK_DATA);
    off_t end = data == start ? lseek(share_file(), start, SEEK_HOLE) : data;
    if (end > start)
        *run = smaller(*run, end - start);
    return data == start;
}

/* The top two bits of a pagemap entry say that the page is present or swapped. */
static bool pinned_has_data(const char *start, uint64_t *run)
{
    uint64_t map[1024], page = (uintptr_t)start / SYSTEM_PAGE;
    uint64_t wanted = smaller(COUNT(map), *run / SYSTEM_PAGE) * sizeof *map;
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    ssize_t got = pread(fd, map, wanted, (off_t)(page * sizeof *map));
    close(fd);
    if (got < (ssize_t)sizeof *map)
        return true;
    uint64_t same = 1;
    while (same < got / sizeof *map && !(map[same] >> 62) == !(map[0] >> 62))
        same++;
    *run = smaller(*run, (page + same) * SYSTEM_PAGE - (uintptr_t)start);
    return map[0] >> 62;
}

/* The bytes at an offset, or NULL for untouched ones. Shortens *run to where that ends. */
static const char *peek(const struct store *store, uint64_t offset, uint64_t *run)
{
    if (store->flat) {
        if (!store->own_mapping || *run < WORTH_A_SYSCALL)
            return store->flat + offset;
        bool data = store->share >= 0 ? shared_has_data(store, offset, run)
                                      : pinned_has_data(store->flat + offset, run);
        return data ? store->flat + offset : NULL;
    }
    if (!store->blocks)
        return NULL;
    *run = left_in(store->blocks[offset / BLOCK] ? LEAF : BLOCK, offset, *run);
    const struct leaf *leaf = leaf_at(store, offset);
    return leaf ? leaf->bytes + offset % LEAF : NULL;
}

/* Reading a private page that was never written takes no RAM, where writing it would. */
static void clear_by_hand(char *bytes, uint64_t count)
{
    for (uint64_t run; count; bytes += run, count -= run) {
        run = left_in(SYSTEM_PAGE, (uintptr_t)bytes, count);
        if (memcmp(bytes, zeros, run) != 0)
            memset(bytes, 0, run);
    }
}

static void clear_flat(struct store *store, uint64_t offset, uint64_t bytes)
{
    if (store->own_mapping && bytes >= WORTH_A_SYSCALL) {
        uint64_t head = round_up(offset, SYSTEM_PAGE) - offset;
        uint64_t middle = (bytes - head) / SYSTEM_PAGE * SYSTEM_PAGE;
        int advice = store->share >= 0 ? MADV_REMOVE : MADV_DONTNEED;
        if (madvise(store->flat + offset + head, middle, advice) == 0) {
            clear_by_hand(store->flat + offset, head);
            offset += head + middle;
            bytes -= head + middle;
        }
    }
    clear_by_hand(store->flat + offset, bytes);
}

static void clear(struct store *store, uint64_t offset, uint64_t bytes)
{
    if (store->flat) {
        clear_flat(store, offset, bytes);
        return;
    }
    for (uint64_t run; bytes; offset += run, bytes -= run) {
        run = bytes;
        if (!peek(store, offset, &run))
            continue;
        if (run == LEAF)
            set_leaf(store, offset, NULL);
        else
            memset(writable(store, offset, false), 0, run);
    }
}

static void write_bytes(struct store *store, uint64_t offset, const char *from, uint64_t bytes)
{
    for (uint64_t run; bytes; offset += run, from += run, bytes -= run) {
        run = left_in(LEAF, offset, bytes);
        if (memcmp(from, zeros, run) == 0)
            clear(store, offset, run);
        else
            memmove(store->flat ? store->flat + offset : writable(store, offset, run == LEAF), from,
                    run);
    }
}

void store_copy(struct store *to, uint64_t to_offset, struct store *from, uint64_t from_offset,
                uint64_t bytes)
{
    for (uint64_t run; bytes; to_offset += run, from_offset += run, bytes -= run) {
        run = bytes;
        const char *source = peek(from, from_offset, &run);
        struct leaf *leaf = source ? leaf_at(from, from_offset) : NULL;
        if (leaf)
            leaf->refs++; /* The write may replace it, if the ranges are neighbours. */
        if (!source)
            clear(to, to_offset, run);
        else if (leaf && run == LEAF && !to->flat && to_offset % LEAF == 0)
            set_leaf(to, to_offset, leaf);
        else
            write_bytes(to, to_offset, source, run);
        drop_leaf(leaf);
    }
}

void store_fill(struct store *store, uint64_t offset, uint64_t bytes, uint32_t pattern)
{
    if (!pattern) {
        clear(store, offset, bytes);
        return;
    }
    uint32_t words[LEAF / 4 + 1];
    for (uint64_t i = 0; i <= smaller(bytes + 3, LEAF) / 4; i++)
        words[i] = pattern;
    struct leaf *full = NULL;
    for (uint64_t run; bytes; offset += run, bytes -= run) {
        run = left_in(LEAF, offset, bytes);
        if (full && run == LEAF) {
            set_leaf(store, offset, full);
            continue;
        }
        write_bytes(store, offset, (char *)words + offset % 4, run);
        if (run == LEAF)
            full = leaf_at(store, offset);
    }
}

bool store_untouched(struct store *store, uint64_t offset, uint64_t bytes)
{
    for (uint64_t run; bytes; offset += run, bytes -= run) {
        run = bytes;
        if (peek(store, offset, &run))
            return false;
    }
    return true;
}

static CUresult create(int place, uint64_t size, uint64_t charge, struct store **store)
{
    TRY(place_charge(place, charge));
    *store = zeroed(sizeof **store);
    **store = (struct store){size, charge, place, .refs = 1, .share = -1};
    return CUDA_SUCCESS;
}

CUresult store_create(int place, uint64_t size, uint64_t charge, struct store **store)
{
    TRY(create(place, size, charge, store));
    if (config.switches.junk)
        store_fill(*store, 0, size, 0xA5A5A5A5);
    return CUDA_SUCCESS;
}

CUresult store_create_pinned(uint64_t size, uint64_t charge, struct store **store)
{
    TRY(create(HOST, size, charge, store));
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        store_release(*store);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (void)madvise(bytes, size, MADV_NOHUGEPAGE);
    (*store)->flat = bytes;
    (*store)->own_mapping = true;
    return CUDA_SUCCESS;
}

static void map_share(struct store *store, int share)
{
    store->share = share;
    store->flat = mmap(NULL, store->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                       share_file(), (off_t)file_offset(store));
    if (store->flat == MAP_FAILED)
        broken_rule("shared memory could not be mapped: was the driver's descriptor closed?");
    store->own_mapping = true;
    shared[share] = store;
}

CUresult store_share(struct store *store)
{
    if (store->share >= 0)
        return CUDA_SUCCESS;
    int share = share_create(store->place, store->size, store->charge);
    REQUIRE_ELSE(share >= 0, OUT_OF_MEMORY);
    struct store before = *store;
    store->blocks = NULL;
    map_share(store, share);
    store_copy(store, 0, &before, 0, store->size);
    drop_blocks(&before);
    return CUDA_SUCCESS;
}

CUresult store_import(int share, uint64_t serial, struct store **store)
{
    REQUIRE(share_hold(share, serial));
    *store = shared[share];
    if (*store) {
        (*store)->refs++;
        return CUDA_SUCCESS;
    }
    const struct share *about = &machine_open()->shares[share];
    TRY(create(about->place, about->size, 0, store));
    map_share(*store, share);
    return CUDA_SUCCESS;
}

void store_release(struct store *store)
{
    if (--store->refs)
        return;
    drop_blocks(store);
    if (store->own_mapping)
        munmap(store->flat, store->size);
    if (store->share >= 0) {
        shared[store->share] = NULL;
        share_drop(store->share);
        *(store->place == HOST ? &stats.host_bytes : &stats.vram_bytes) -= store->charge;
    } else {
        place_refund(store->place, store->charge);
    }
    if (store->limited)
        machine_refund(HOST_VMM, store->size);
    if (store->handle) {
        handle_destroy(store->handle);
        stats.handles--;
    }
    free(store);
}
