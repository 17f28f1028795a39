/* Slots in mappings that exist only as records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/cuda/alloc/slab.h"

static struct mapping granule_at(CUdeviceptr addr)
{
    return (struct mapping){.range = {addr, GRANULE}};
}

static void a_slot_is_aligned_and_wastes_at_most_a_fifth(void **state)
{
    (void)state;
    for (size_t bytes = 1; bytes <= GRANULE / 2; bytes += 1 + bytes / 97) {
        size_t slot = slab_rounded(bytes);

        assert_int_equal(slot % 512, 0);
        assert_in_range(slot, bytes, larger(bytes + 511, bytes + bytes / 4));
    }
    assert_int_equal(slab_rounded(GRANULE / 2 + 1), GRANULE);
    assert_int_equal(slab_rounded(GRANULE + 1), 2 * GRANULE);
}

static void a_slab_fills_reuses_its_lowest_slot_and_goes_with_its_last(void **state)
{
    struct mapping mapping = granule_at(GIB);
    struct allocation held[5] = {0};

    (void)state;
    for (int i = 0; i < 5; i++)
        held[i].size = 500 * KIB;
    assert_false(slab_take(&held[0]));
    slab_create(&mapping, &held[0]);
    for (int i = 0; i < 4; i++) {
        assert_true(slab_take(&held[i]));
        assert_int_equal(held[i].addr, GIB + 512 * KIB * i);
        assert_ptr_equal(slab_allocation_at(&mapping, held[i].addr + 499 * KIB), &held[i]);
    }
    assert_false(slab_take(&held[4]));

    assert_false(slab_give(&held[2]));
    assert_false(slab_give(&held[1]));
    assert_null(slab_allocation_at(&mapping, held[2].addr));
    assert_true(slab_take(&held[4]));
    assert_int_equal(held[4].addr, held[1].addr);

    assert_false(slab_give(&held[0]));
    assert_false(slab_give(&held[3]));
    assert_true(slab_give(&held[4]));
    assert_false(slab_take(&held[0]));
}

static void every_size_has_a_class_that_only_its_own_slot_size_shares(void **state)
{
    struct mapping mapping = granule_at(GIB);

    (void)state;
    for (size_t slot = slab_rounded(1); slot < GRANULE; slot = slab_rounded(slot + 1)) {
        struct allocation own = {.size = slot};

        slab_create(&mapping, &own);
        for (size_t other = slab_rounded(1); other < slot; other = slab_rounded(other + 1))
            assert_false(slab_take(&(struct allocation){.size = other}));
        assert_true(slab_take(&own));
        assert_null(slab_allocation_at(&mapping, GIB + GRANULE - 1));
        assert_true(slab_give(&own));
    }
}

static void contexts_do_not_share_a_slab(void **state)
{
    struct mapping mapping = granule_at(GIB);
    struct allocation first = {.size = 100, .context = (CUcontext)1},
                      second = {.size = 100, .context = (CUcontext)2};

    (void)state;
    slab_create(&mapping, &first);
    assert_true(slab_take(&first));
    assert_false(slab_take(&second));
    assert_true(slab_give(&first));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_is_aligned_and_wastes_at_most_a_fifth),
        cmocka_unit_test(a_slab_fills_reuses_its_lowest_slot_and_goes_with_its_last),
        cmocka_unit_test(every_size_has_a_class_that_only_its_own_slot_size_shares),
        cmocka_unit_test(contexts_do_not_share_a_slab),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
