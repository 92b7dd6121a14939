/* The map, the heap and the sets of ranks, each beside a plain array that does the same. */
#include "util/heap.h"
#include "util/map.h"
#include "util/ranks.h"

#include <setjmp.h>

#include <cmocka.h>

#define KEYS 300

static unsigned seed = 1;

static void a_dict_keeps_what_is_added_until_it_is_removed(void **state)
{
    struct ht_dict dict = {0};
    int expected[KEYS] = {0};

    (void)state;
    for (int turn = 1; turn < 50000; turn++) {
        int key = rand_r(&seed) % KEYS, probe = rand_r(&seed) % KEYS;

        expected[key] = rand_r(&seed) % 2 ? turn : 0;
        if (expected[key])
            *(int *)ht_dict_add(&dict, &key, sizeof key, sizeof(int)) = turn;
        else
            ht_dict_remove(&dict, &key, sizeof key);

        const int *found = ht_dict_find(&dict, &probe, sizeof probe);
        assert_int_equal(found ? *found : 0, expected[probe]);
    }
    ht_dict_free(&dict);
}

static void a_heap_gives_its_least_whichever_nodes_are_taken_out(void **state)
{
    struct ht_heap heap = {0};
    struct ht_heap_node nodes[KEYS];
    bool in[KEYS] = {0};

    (void)state;
    for (int turn = 0; turn < 20000; turn++) {
        size_t chosen =
            turn % 5 || !heap.count ? (size_t)rand_r(&seed) % KEYS : (size_t)(heap.least - nodes);
        uint64_t least = UINT64_MAX;
        size_t count = 0;

        if ((in[chosen] = !in[chosen]))
            ht_heap_add(&heap, &nodes[chosen], (uint64_t)rand_r(&seed) % 1000);
        else
            ht_heap_remove(&heap, &nodes[chosen]);
        for (size_t i = 0; i < KEYS; i++) {
            count += in[i];
            least = in[i] ? HT_MIN(least, nodes[i].key) : least;
        }
        assert_int_equal(heap.count, count);
        assert_int_equal(heap.least ? heap.least->key : UINT64_MAX, least);
    }
}

static void ranks_join_into_the_fewest_runs(void **state)
{
    ht_ranks set = {0};
    bool in[KEYS + 1] = {0};

    (void)state;
    for (int turn = 0; turn < 4 * KEYS; turn++) {
        int rank = rand_r(&seed) % KEYS;
        size_t count = 0, runs = 0;

        in[rank] = true;
        ht_ranks_add(&set, rank);
        for (int i = 0; i < KEYS; i++) {
            count += in[i];
            runs += in[i] && !in[i + 1];
        }
        assert_int_equal(ht_ranks_count(&set), count);
        assert_int_equal(set.count, runs);
    }
    free(set.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dict_keeps_what_is_added_until_it_is_removed),
        cmocka_unit_test(a_heap_gives_its_least_whichever_nodes_are_taken_out),
        cmocka_unit_test(ranks_join_into_the_fewest_runs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
