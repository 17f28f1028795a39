/* Plays PyTorch's caching allocator against the rules for refusing it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/size.h"
#include "lib/pure/refusal.h"

struct job {
    struct refusal_thread thread;
    struct refusal_card card;
    size_t held;
    bool has_spilled, gave_up;
};

/* One call that does not fit in VRAM. True if it is refused; otherwise it spills. */
static bool call(struct job *job, size_t bytes)
{
    struct refusal_request request = {bytes, job->held, job->has_spilled, true};

    job->gave_up = refusal_begin(&job->thread, &job->card, request);
    if (refusal_decide(&job->thread, &job->card, request))
        return true;
    job->held += bytes;
    job->has_spilled = true;
    return false;
}

static bool request(struct job *job, size_t bytes)
{
    bool refused = call(job, bytes);

    refusal_end(&job->thread);
    return refused;
}

/* As PyTorch does. True if it took a retry. */
static bool allocate(struct job *job, size_t bytes)
{
    if (!request(job, bytes))
        return false;
    assert_false(request(job, bytes));
    assert_false(job->gave_up);
    return true;
}

static void the_first_overflow_is_refused_and_its_retry_is_not(void **state)
{
    struct job job = {.held = 8 * GIB};

    (void)state;
    assert_true(allocate(&job, 64 * MIB));
    assert_int_equal(job.thread.phase, REFUSAL_CLEAR);
}

static void no_piece_of_a_retry_is_refused(void **state)
{
    struct job job = {.held = 8 * GIB};

    (void)state;
    assert_true(call(&job, 20 * MIB));
    for (int piece = 0; piece < 100; piece++)
        assert_false(call(&job, 20 * MIB));
}

static void a_job_that_has_spilled_is_refused_once_for_each_512_mib(void **state)
{
    struct job job = {.held = 8 * GIB};
    unsigned refusals = 0;

    (void)state;
    for (size_t i = 0; i < 64; i++)
        refusals += allocate(&job, 64 * MIB + i);
    assert_int_equal(refusals, 8);
}

static void a_steady_job_settles_even_if_its_cache_needs_more_than_its_tensors(void **state)
{
    struct job job = {.held = 8 * GIB};
    unsigned refusals = 0;

    (void)state;
    /* Each refusal frees the cache, which the next step asks for again. */
    for (int step = 0; step < 100; step++) {
        while (job.held < 11 * GIB && !request(&job, 128 * MIB))
            continue;
        if (job.thread.phase == REFUSAL_REFUSED) {
            job.held = 8 * GIB;
            assert_false(request(&job, 128 * MIB));
            refusals++;
        }
    }
    assert_in_range(refusals, 2, 16);
    assert_int_equal(job.held, 11 * GIB);
}

static void giving_up_stops_refusals_for_a_growing_span_but_not_for_good(void **state)
{
    struct job job = {.held = 8 * GIB};

    (void)state;
    assert_true(request(&job, 64 * MIB));
    for (size_t span = GIB; span <= 4 * GIB; span *= 2) {
        size_t start = job.held;

        assert_false(request(&job, 2 * MIB));
        assert_true(job.gave_up);
        while (!request(&job, 64 * MIB))
            continue;
        assert_in_range(job.held - start, span, span + 64 * MIB);
    }
}

static void not_retrying_what_could_not_spill_is_no_giving_up(void **state)
{
    struct job job = {.held = 8 * GIB};

    (void)state;
    assert_true(refusal_decide(&job.thread, &job.card,
                               (struct refusal_request){GIB, job.held, false, false}));
    assert_true(request(&job, 64 * MIB));
    assert_false(job.gave_up);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_overflow_is_refused_and_its_retry_is_not),
        cmocka_unit_test(no_piece_of_a_retry_is_refused),
        cmocka_unit_test(a_job_that_has_spilled_is_refused_once_for_each_512_mib),
        cmocka_unit_test(a_steady_job_settles_even_if_its_cache_needs_more_than_its_tensors),
        cmocka_unit_test(giving_up_stops_refusals_for_a_growing_span_but_not_for_good),
        cmocka_unit_test(not_retrying_what_could_not_spill_is_no_giving_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
