/* Checks the bitmap of buffer starts against a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/size.h"
#include "lib/pure/placement/starts.h"

enum { SLOTS = PLACEMENT_START_WORDS * 64 };

static void random_use_matches_a_model(uint64_t size, uint64_t slot)
{
    struct placement_starts starts = {0};
    int rounds_left[SLOTS] = {0};
    unsigned seed = 1;

    for (int turn = 0; turn < 5000; turn++) {
        uint64_t at = (uint64_t)rand_r(&seed) % size;
        uint64_t to = at + 1 + (uint64_t)rand_r(&seed) % (size - at);
        int action = rand_r(&seed) % 10;

        if (action < 8) {
            placement_starts_mark(&starts, size, at);
            rounds_left[at / slot] = 2;
        } else if (action == 8) {
            placement_starts_clear(&starts, size, at, to);
        } else {
            placement_starts_age(&starts);
        }
        uint64_t first = size, after = size, probe = (uint64_t)rand_r(&seed) % size;
        for (uint64_t i = SLOTS; i--;) {
            bool covered = i * slot >= at && ((i + 1) * slot <= to || to == size);
            if ((action == 8 && covered) || (action == 9 && rounds_left[i]))
                rounds_left[i] = action == 8 ? 0 : rounds_left[i] - 1;
            if (rounds_left[i])
                first = i * slot;
            if (rounds_left[i] && i * slot > probe)
                after = i * slot;
        }
        assert_int_equal(placement_starts_first(&starts, size), first);
        assert_int_equal(placement_starts_after(&starts, size, probe), after);
    }
}

static void chunks_of_each_size(void **state)
{
    (void)state;
    random_use_matches_a_model(2 * MIB, 8 * KIB);
    random_use_matches_a_model(20 * MIB, 128 * KIB);
    random_use_matches_a_model(32 * MIB, 128 * KIB);
    random_use_matches_a_model(GIB, 4 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(chunks_of_each_size)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
