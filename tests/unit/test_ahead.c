/* The pure parts of fetching ahead: the forecast, the ring's slots and the spread of weights. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/size.h"
#include "lib/pure/ring.h"
#include "lib/pure/spread.h"

enum { LAYERS = 12, PER_LAYER = 7, WEIGHTS = LAYERS * PER_LAYER };

static struct extent weight(int index)
{
    return (struct extent){(uint64_t)(index + 1) * GIB + 16,
                           (index % PER_LAYER < 4 ? 32 : 86) * MIB};
}

/* Forward, and then for each layer from the last: forward again, and backward. */
static int checkpointed_step(int order[3 * WEIGHTS])
{
    int count = 0;

    for (int i = 0; i < WEIGHTS; i++)
        order[count++] = i;
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        for (int i = 0; i < PER_LAYER; i++)
            order[count++] = layer * PER_LAYER + i;
        for (int i = PER_LAYER - 1; i >= 0; i--)
            order[count++] = layer * PER_LAYER + i;
    }
    return count;
}

static void a_step_is_foreseen_from_its_third_run_on(void **state)
{
    static struct forecast forecast;
    int order[3 * WEIGHTS], count = checkpointed_step(order);

    (void)state;
    assert_int_equal(forecast_next(&forecast, 0).bytes, 0);
    /* Long enough for the history to wrap. */
    for (int use = 0; use < 2 * FORECAST_HISTORY; use++) {
        bool expected = forecast_note(&forecast, weight(order[use % count]));
        if (use < 2 * count)
            continue;
        assert_true(expected);
        assert_true(
            extent_equals(forecast_next(&forecast, 300), weight(order[(use + 301) % count])));
    }
}

static void the_forecast_recovers_from_an_evaluation(void **state)
{
    static struct forecast forecast;
    int order[3 * WEIGHTS], count = checkpointed_step(order), wrong = 0;

    (void)state;
    for (int use = 0; use < 3 * count; use++)
        forecast_note(&forecast, weight(order[use % count]));
    for (int use = 0; use < 3 * WEIGHTS; use++)
        forecast_note(&forecast, weight(use % WEIGHTS));
    for (int use = 0; use < 3 * count; use++)
        wrong += !forecast_note(&forecast, weight(order[use % count]));
    assert_in_range(wrong, 1, 3);
}

static void a_pass_never_displaces_what_it_wants(void **state)
{
    static struct ring ring = {.slot_bytes = 2 * MIB};
    unsigned seed = 1;

    (void)state;
    for (int pass = 0; pass < 500; pass++) {
        struct ring_copy *copies[32];
        struct extent extents[32];
        int count = 0;

        ring_start_pass(&ring);
        while (count < 32 &&
               (copies[count] = ring_want(&ring, extents[count] = weight(rand_r(&seed) % WEIGHTS))))
            count++;
        assert_true(count >= 2);
        for (int i = 0; i < count; i++) {
            assert_true(extent_equals(copies[i]->of, extents[i]));
            assert_int_equal(copies[i]->offset % RING_ALIGNMENT, 16);
            assert_true(copies[i]->offset + extents[i].bytes <= RING_SLOTS * ring.slot_bytes);
            for (int j = 0; j < count; j++)
                assert_true(copies[i] == copies[j] || copies[i]->offset < copies[j]->offset ||
                            copies[i]->offset >= copies[j]->offset + extents[j].bytes);
        }
    }
}

static void the_least_wanted_copy_goes_but_its_work_stays(void **state)
{
    static struct ring ring = {.slot_bytes = MIB};
    struct extent halves[] = {{GIB, 128 * MIB}, {2 * GIB, 128 * MIB}};

    (void)state;
    ring_start_pass(&ring);
    ring_want(&ring, halves[0])->filled = 1;
    ring_note_work(&ring, ring_want(&ring, halves[1]), (struct ring_work){7, 9});
    assert_null(ring_want(&ring, (struct extent){3 * GIB, MIB}));

    ring_start_pass(&ring);
    for (uint64_t i = 3; i < 5; i++) {
        struct ring_copy *small = ring_want(&ring, (struct extent){i * GIB, MIB});
        assert_int_equal(small->filled, 0);
        assert_int_equal(ring_last_work(&ring, small).product, 7);
        assert_int_equal(ring_last_work(&ring, small).fetch, 9);
    }
    assert_int_equal(ring_want(&ring, halves[0])->filled, 1);
}

static void spilled_weights_are_spread_once(void **state)
{
    struct spread_weight weights[WEIGHTS];
    uint64_t spilled = 0, by_third[3] = {0};

    (void)state;
    for (int i = 0; i < WEIGHTS; i++) {
        uint64_t bytes = weight(i).bytes;
        weights[i] =
            (struct spread_weight){.bytes = bytes, .spilled = i >= 2 * WEIGHTS / 3 ? bytes : 0};
        spilled += weights[i].spilled;
    }
    assert_true(spread_choose(weights, WEIGHTS, 512 * MIB));
    for (int i = 0; i < WEIGHTS; i++) {
        weights[i].spilled = weights[i].should_spill ? weights[i].bytes : 0;
        by_third[3 * i / WEIGHTS] += weights[i].spilled;
    }
    for (int i = 0; i < 3; i++)
        assert_in_range(by_third[i], spilled / 3 - 86 * MIB, spilled / 3 + 86 * MIB);
    assert_false(spread_choose(weights, WEIGHTS, 512 * MIB));
    assert_false(spread_choose(weights, 0, 512 * MIB));
}

/* An output layer comes last, and is half as large as the ring. */
static void a_large_weight_comes_home_whole(void **state)
{
    struct spread_weight weights[WEIGHTS];
    uint64_t spilled = 0, chosen = 0;

    (void)state;
    for (int i = 0; i < WEIGHTS; i++) {
        uint64_t bytes = i == WEIGHTS - 1 ? 250 * MIB : 32 * MIB;
        bool spills = i % 3 == 0 || i == WEIGHTS - 1;
        weights[i] = (struct spread_weight){.bytes = bytes, .spilled = spills ? bytes : 0};
        spilled += weights[i].spilled;
    }
    assert_true(spread_choose(weights, WEIGHTS, 512 * MIB));
    assert_false(weights[WEIGHTS - 1].should_spill);
    for (int i = 0; i < WEIGHTS; i++)
        chosen += weights[i].should_spill ? weights[i].bytes : 0;
    assert_in_range(chosen, spilled, spilled + 32 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_foreseen_from_its_third_run_on),
        cmocka_unit_test(the_forecast_recovers_from_an_evaluation),
        cmocka_unit_test(a_pass_never_displaces_what_it_wants),
        cmocka_unit_test(the_least_wanted_copy_goes_but_its_work_stays),
        cmocka_unit_test(spilled_weights_are_spread_once),
        cmocka_unit_test(a_large_weight_comes_home_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
