#include "lib/pure/address_index.h"

#include <assert.h>

#include "base/system.h"

enum { LEAF_GRANULES = 1 << INDEX_LEAF_BITS };

/* Since no range is shorter than a granule, at most two meet in one: the end of one range and the
 * start of the next. */
struct index_granule {
    struct address_range *ranges[2];
};

static void replace(struct address_index *index, const struct address_range *where,
                    const struct address_range *old, struct address_range *new)
{
    uint64_t last = (where->addr + where->size - 1) >> INDEX_GRANULE_BITS;

    assert(where->size >> INDEX_GRANULE_BITS && last / LEAF_GRANULES < COUNT(index->leaves));
    for (uint64_t n = where->addr >> INDEX_GRANULE_BITS; n <= last; n++) {
        struct index_granule **leaf = &index->leaves[n / LEAF_GRANULES];
        if (!*leaf)
            *leaf = allocate(LEAF_GRANULES * sizeof **leaf);

        struct address_range **slot = (*leaf)[n % LEAF_GRANULES].ranges;
        if (*slot != old)
            slot++;
        assert(*slot == old);
        *slot = new;
    }
}

void address_index_add(struct address_index *index, struct address_range *range)
{
    replace(index, range, NULL, range);
}

void address_index_remove(struct address_index *index, const struct address_range *range)
{
    replace(index, range, range, NULL);
}

struct address_range *address_index_find(const struct address_index *index, uint64_t addr)
{
    uint64_t n = addr >> INDEX_GRANULE_BITS;
    const struct index_granule *leaf =
        addr >> INDEX_ADDRESS_BITS ? NULL : index->leaves[n / LEAF_GRANULES];

    for (int i = 0; leaf && i < 2; i++) {
        struct address_range *range = leaf[n % LEAF_GRANULES].ranges[i];
        if (range && addr - range->addr < range->size)
            return range;
    }
    return NULL;
}
