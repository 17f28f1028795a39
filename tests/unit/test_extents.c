/* Extents, against a model that knows the state of every unit of space. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "lib/pure/extents.h"

enum { BASE = 1000, SPACE = 400, LANES = 3, HELD = 24 };

static char owner;
static const struct release at_once;

static void the_smallest_extent_that_fits_is_used_and_freed_ones_join(void **state)
{
    static struct extents set;

    (void)state;
    extents_add(&set, 100, 50);
    extents_add(&set, 200, 33);
    extents_add(&set, 300, 40);
    struct extent *first = extents_take(&set, 35, 0, &owner),
                  *second = extents_take(&set, 5, 0, &owner);
    assert_int_equal(first->addr, 300);
    assert_int_equal(second->addr, 335);
    assert_null(extents_take(&set, 51, 0, &owner));

    extents_give(&set, first, at_once);
    extents_give(&set, second, at_once);
    extents_add(&set, 340, 20);
    assert_int_equal(extents_take(&set, 60, 0, &owner)->addr, 300);
    extents_remove(&set, 110, 10);
    assert_null(extents_at(&set, 115));
    assert_int_equal(set.free_bytes, 40 + 33);
}

static void space_serves_other_lanes_only_once_its_last_release_is_settled(void **state)
{
    static struct extents set;

    (void)state;
    extents_add(&set, 100, 20);
    struct extent *first = extents_take(&set, 10, 1, &owner),
                  *second = extents_take(&set, 10, 1, &owner);
    extents_give(&set, first, (struct release){1, 5});
    extents_give(&set, second, (struct release){1, 6});
    extents_settle(&set, (struct release){1, 5});
    extents_settle(&set, (struct release){2, 9});
    assert_null(extents_take(&set, 20, 2, &owner));
    extents_give(&set, extents_take(&set, 20, 1, &owner), (struct release){1, 7});
    extents_settle(&set, (struct release){1, 7});
    assert_int_equal(set.unsettled_bytes, 0);
    assert_non_null(extents_take(&set, 20, 2, &owner));
}

static void a_small_pending_free_does_not_hold_the_settled_space_around_it(void **state)
{
    static struct extents set;

    (void)state;
    extents_add(&set, 100, 100);
    struct extent *before = extents_take(&set, 30, 1, &owner);
    extents_give(&set, extents_take(&set, 4, 1, &owner), (struct release){1, 1});
    extents_give(&set, before, at_once);
    extents_part(&set, 1);
    assert_int_equal(set.unsettled_bytes, 100);
    extents_part(&set, 2);
    assert_int_equal(set.unsettled_bytes, 4);
    assert_int_equal(extents_take(&set, 66, 2, &owner)->addr, 134);
    assert_int_equal(extents_take(&set, 30, 2, &owner)->addr, 100);
    assert_null(extents_take(&set, 1, 2, &owner));
}

static void no_lane_ever_gets_space_that_is_held_or_that_another_may_be_using(void **state)
{
    static struct extents set;
    static struct {
        bool held;
        struct release release;
    } units[SPACE];
    struct extent *held[HELD] = {0};
    uint64_t passed[LANES + 1] = {0}, serial = 0, taken = 0;
    unsigned seed = 1;

    (void)state;
    extents_add(&set, BASE, SPACE);
    for (int step = 0; step < 50000; step++) {
        uint64_t lane = 1 + rand_r(&seed) % LANES;
        struct extent **slot = &held[rand_r(&seed) % HELD];

        if (step % 5 == 0)
            extents_part(&set, lane);
        if (rand_r(&seed) % 4 == 0) {
            passed[lane] += rand_r(&seed) % (serial - passed[lane] + 1);
            extents_settle(&set, (struct release){lane, passed[lane]});
        } else if (*slot) {
            struct release release = {lane, ++serial};
            for (uint64_t at = (*slot)->addr - BASE, end = at + (*slot)->size; at < end; at++) {
                units[at].held = false;
                units[at].release = release;
            }
            extents_give(&set, *slot, release);
            *slot = NULL;
        } else if ((*slot = extents_take(&set, 1 + rand_r(&seed) % 30, lane, &owner))) {
            for (uint64_t at = (*slot)->addr - BASE, end = at + (*slot)->size; at < end; at++) {
                struct release last = units[at].release;
                assert_false(units[at].held);
                assert_true(last.lane == lane || last.serial <= passed[last.lane]);
                units[at].held = true;
            }
            taken++;
        }
    }
    assert_true(taken > 10000);

    for (int i = 0; i < HELD; i++)
        if (held[i])
            extents_give(&set, held[i], (struct release){1, ++serial});
    for (uint64_t lane = 1; lane <= LANES; lane++)
        extents_settle(&set, (struct release){lane, serial});
    assert_non_null(extents_take(&set, SPACE, 0, &owner));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_extent_that_fits_is_used_and_freed_ones_join),
        cmocka_unit_test(space_serves_other_lanes_only_once_its_last_release_is_settled),
        cmocka_unit_test(a_small_pending_free_does_not_hold_the_settled_space_around_it),
        cmocka_unit_test(no_lane_ever_gets_space_that_is_held_or_that_another_may_be_using),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
