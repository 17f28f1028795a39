/* The gate, and the ranks of locks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lock.h"
#include "lib/cuda/sync/gate.h"

enum { LONG_MS = 30000, THREADS = 3, TURNS = 300 };

static atomic_int inside, step;
static atomic_bool overlapped;

static void *stay_inside(void *unused)
{
    gate_enter();
    step = 1;
    while (step != 2)
        usleep(100);
    gate_leave();
    return unused;
}

static void *pass_through(void *unused)
{
    gate_enter();
    step = 1;
    gate_leave();
    return unused;
}

static void closing_gives_up_on_a_thread_that_stays_inside_and_reopens(void **state)
{
    pthread_t thread;

    (void)state;
    step = 0;
    assert_int_equal(pthread_create(&thread, NULL, stay_inside, NULL), 0);
    while (step != 1)
        usleep(100);
    assert_false(gate_close(deadline_in_ms(10)));
    gate_enter();
    gate_leave();
    step = 2;
    assert_true(gate_close(deadline_in_ms(LONG_MS)));
    gate_open();
    pthread_join(thread, NULL);
}

static void a_closed_gate_holds_a_thread_until_it_opens(void **state)
{
    pthread_t thread;

    (void)state;
    step = 0;
    assert_true(gate_close(deadline_in_ms(LONG_MS)));
    assert_int_equal(pthread_create(&thread, NULL, pass_through, NULL), 0);
    usleep(50000);
    assert_int_equal(step, 0);
    gate_open();
    pthread_join(thread, NULL);
    assert_int_equal(step, 1);
}

static void *enter_and_close(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        gate_enter();
        gate_enter();
        inside++;
        sched_yield();
        inside--;
        overlapped |= !gate_close(deadline_in_ms(LONG_MS)) || inside;
        gate_open();
        gate_leave();
        gate_leave();
    }
    return unused;
}

static void threads_that_are_inside_can_close_it_and_are_then_alone(void **state)
{
    pthread_t threads[THREADS];

    (void)state;
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, enter_and_close, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_false(overlapped);
}

static void use_is_reported_once(void **state)
{
    (void)state;
    pass_through(NULL);
    assert_true(gate_was_used());
    assert_false(gate_was_used());
}

static bool aborts_taking(enum lock_rank first, enum lock_rank second)
{
    int status;

    if (fork() == 0) {
        (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        close(STDERR_FILENO);
        lock_take(&(struct lock)LOCK_WITH_RANK(first));
        lock_take(&(struct lock)LOCK_WITH_RANK(second));
        _exit(0);
    }
    wait(&status);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void locks_out_of_order_abort(void **state)
{
    (void)state;
    assert_false(aborts_taking(RANK_HEAP, RANK_LEDGER));
    assert_true(aborts_taking(RANK_LEDGER, RANK_HEAP));
    assert_true(aborts_taking(RANK_HEAP, RANK_HEAP));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closing_gives_up_on_a_thread_that_stays_inside_and_reopens),
        cmocka_unit_test(a_closed_gate_holds_a_thread_until_it_opens),
        cmocka_unit_test(threads_that_are_inside_can_close_it_and_are_then_alone),
        cmocka_unit_test(use_is_reported_once),
        cmocka_unit_test(locks_out_of_order_abort),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
