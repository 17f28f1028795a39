/* Compares the index with a search through all ranges. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/size.h"
#include "lib/pure/address_index.h"

static struct address_index all;

static void two_ranges_can_meet_inside_a_granule(void **state)
{
    struct address_range low = {5 * MIB, 2 * MIB}, high = {7 * MIB, 4 * MIB};

    (void)state;
    address_index_add(&all, &low);
    address_index_add(&all, &high);
    assert_null(address_index_find(&all, 5 * MIB - 1));
    assert_ptr_equal(address_index_find(&all, 7 * MIB - 1), &low);
    assert_ptr_equal(address_index_find(&all, 7 * MIB), &high);
    assert_null(address_index_find(&all, 11 * MIB));
    address_index_remove(&all, &low);
    assert_null(address_index_find(&all, 7 * MIB - 1));
    assert_ptr_equal(address_index_find(&all, 7 * MIB), &high);
    address_index_remove(&all, &high);
}

static void the_last_address_is_found_and_none_beyond_it(void **state)
{
    uint64_t limit = UINT64_C(1) << INDEX_ADDRESS_BITS;
    struct address_range top = {limit - 2 * MIB, 2 * MIB};

    (void)state;
    address_index_add(&all, &top);
    assert_ptr_equal(address_index_find(&all, limit - 1), &top);
    assert_null(address_index_find(&all, limit));
    assert_null(address_index_find(&all, UINT64_MAX));
    address_index_remove(&all, &top);
}

static void random_ranges_across_the_border_of_a_leaf(void **state)
{
    enum { RANGES = 64 };
    struct address_range ranges[RANGES];
    unsigned seed = 1;
    uint64_t start = 8 * GIB - 150 * MIB, end = start, present = 0;

    (void)state;
    for (int i = 0; i < RANGES; end += ranges[i++].size)
        ranges[i] = (struct address_range){end, 2 * MIB + (size_t)rand_r(&seed) % 1024 * 4 * KIB};
    for (int step = 0; step < 20000; step++) {
        int i = rand_r(&seed) % RANGES;
        uint64_t addr = start + (uint64_t)rand_r(&seed) % (end - start);
        struct address_range *expected = NULL;

        if ((present ^= UINT64_C(1) << i) >> i & 1)
            address_index_add(&all, &ranges[i]);
        else
            address_index_remove(&all, &ranges[i]);
        for (i = 0; i < RANGES; i++)
            if (present >> i & 1 && addr - ranges[i].addr < ranges[i].size)
                expected = &ranges[i];
        assert_ptr_equal(address_index_find(&all, addr), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_ranges_can_meet_inside_a_granule),
        cmocka_unit_test(the_last_address_is_found_and_none_beyond_it),
        cmocka_unit_test(random_ranges_across_the_border_of_a_leaf),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
