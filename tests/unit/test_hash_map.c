#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash_map.h"

enum { KEYS = 700, STEPS = 200000 };

/* Keys are aligned as addresses are, and few enough that probe runs collide and wrap. */
static void agrees_with_an_array(void **state)
{
    static void *model[KEYS];
    struct map map = {0};
    size_t count = 0;
    unsigned seed = 1;

    (void)state;
    for (uintptr_t step = 1; step <= STEPS; step++) {
        int n = rand_r(&seed) % KEYS;
        uint64_t key = (uint64_t)(n + 1) << 21;

        assert_ptr_equal(map_get(&map, key), model[n]);
        count -= model[n] != NULL;
        if (rand_r(&seed) % 3) {
            map_put(&map, key, model[n] = (void *)step);
            count++;
        } else {
            assert_ptr_equal(map_remove(&map, key), model[n]);
            model[n] = NULL;
        }
        assert_int_equal(map.count, count);
    }
    assert_null(map_get(&map, 0));
    assert_null(map_remove(&map, 0));
    free(map.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
