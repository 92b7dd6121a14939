/* Stretches that share a lane never overlap, in whatever order they come. */
#include "analysis/timeline/lanes.h"

#include <setjmp.h>

#include <cmocka.h>

#define COUNT 60000

struct placed {
    size_t lane;
    struct ht_stretch stretch;
};

static int compare(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    int order = HT_ORDER(a->lane, b->lane);

    order = order ? order : HT_ORDER(a->stretch.begin, b->stretch.begin);
    return order ? order : HT_ORDER(a->stretch.end, b->stretch.end);
}

/* One stretch for each 10 ns, late by up to `jitter`. Returns how many lanes they took. */
static size_t place_all(uint64_t jitter, uint64_t longest)
{
    HT_VECTOR(struct placed) all = {0};
    struct ht_lanes lanes = {0};
    unsigned seed = 1;

    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t begin = 10 * i + (uint64_t)rand_r(&seed) % (jitter + 1);
        struct ht_stretch stretch = {begin, begin + (uint64_t)rand_r(&seed) % (longest + 1)};

        HT_PUSH(all, (struct placed){ht_lanes_place(&lanes, stretch), stretch});
    }
    HT_SORT(all, compare);
    for (size_t i = 1; i < all.count; i++) {
        const struct placed *a = &all.items[i - 1], *b = &all.items[i];

        assert_true(a->lane != b->lane || a->stretch.end <= b->stretch.begin);
    }

    size_t used = lanes.lanes.count;
    ht_lanes_free(&lanes);
    free(all.items);
    return used;
}

static void work_that_never_overlaps_takes_one_lane(void **state)
{
    (void)state;
    assert_int_equal(place_all(0, 10), 1);
}

static void work_in_any_order_never_overlaps_on_a_lane(void **state)
{
    (void)state;
    assert_in_range(place_all(100, 30), 2, 16);
    assert_in_range(place_all(1000000, 10), 2, 32);
    assert_in_range(place_all(0, 20000), 1000, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_that_never_overlaps_takes_one_lane),
        cmocka_unit_test(work_in_any_order_never_overlaps_on_a_lane),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
