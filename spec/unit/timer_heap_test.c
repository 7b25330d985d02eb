#include "core/timer_heap.h"

enum { TIMERS = 200, CHANGES = 50000, SEED = 7 };

static void test_first_is_always_the_earliest()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(GPtrArray) heap = g_ptr_array_new();
    struct timer timers[TIMERS] = {};
    for (int change = 0; change < CHANGES; change++) {
        struct timer *timer = &timers[g_rand_int_range(random, 0, TIMERS)];
        if (change % 5 == 0 && heap->len > 0)
            timer = timer_heap_first(heap);
        if (timer_active(timer)) {
            timer_heap_remove(heap, timer);
        } else {
            timer->due = g_rand_int_range(random, 0, 500);
            timer_heap_insert(heap, timer);
        }

        unsigned active = 0;
        for (int i = 0; i < TIMERS; i++) {
            active += timer_active(&timers[i]);
            if (timer_active(&timers[i]))
                g_assert_cmpfloat(timer_heap_first(heap)->due, <=, timers[i].due);
        }
        g_assert_cmpuint(active, ==, heap->len);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/timer heap/first is always the earliest", test_first_is_always_the_earliest);
    return g_test_run();
}
