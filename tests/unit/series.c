/* The time that stretches cover is that of a count of each nanosecond, in whatever order. */
#include "analysis/report/series.h"

#include <setjmp.h>

#include <cmocka.h>

#define COUNT 20000
#define END 210000

/* One stretch for each 10 ns, late by up to `jitter`. Returns how many came too late. */
static uint64_t check(uint64_t jitter, size_t window)
{
    bool *covered = ht_zalloc(END);
    uint64_t expected[HT_SERIES_BINS] = {0};
    struct ht_cover cover = {0};
    struct ht_series sum = {0};
    unsigned seed = 1;

    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t begin = 10 * i + (uint64_t)rand_r(&seed) % (jitter + 1);
        struct ht_stretch stretch = {begin, begin + (uint64_t)rand_r(&seed) % 15};

        ht_cover_add(&cover, stretch, window);
        assert_true(cover.recent.count <= 2 * window);
        for (uint64_t ns = stretch.begin; ns < stretch.end; ns++)
            covered[ns] = true;
    }
    ht_cover_finish(&cover);
    ht_series_reach(&sum, (uint64_t)3 * END);
    ht_series_take(&sum, &cover.series);
    for (size_t ns = 0; ns < END; ns++)
        expected[ns >> sum.shift] += covered[ns];
    for (size_t i = 0; i < HT_SERIES_BINS; i++)
        assert_in_range(sum.bins[i], cover.late ? 0 : expected[i], expected[i]);
    free(sum.bins);
    free(covered);
    return cover.late;
}

static void overlaps_count_once_in_any_order(void **state)
{
    (void)state;
    assert_int_equal(check(0, 50), 0);
    assert_int_equal(check(5000, 1000), 0);
}

static void what_comes_too_late_is_counted_and_never_adds_too_much(void **state)
{
    (void)state;
    assert_true(check(5000, 50) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlaps_count_once_in_any_order),
        cmocka_unit_test(what_comes_too_late_is_counted_and_never_adds_too_much),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
