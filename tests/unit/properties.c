/* Seeded properties of patterns and checksums. */
#include "schema/packet.h"
#include "session/text.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static unsigned seed = 1;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

static void patterns_match_as_the_shells_do(void **state)
{
    static const char *const pieces[] = {"a", "b", "c", "*", "?", "[ab]", "[!a]", "[a-c]"};

    (void)state;
    for (int round = 0; round < 20000; round++) {
        char pattern[64], name[8] = "";
        char *end = pattern;

        for (size_t n = 1 + below(5); n > 0; n--)
            end = stpcpy(end, pieces[below(HT_COUNT(pieces))]);
        for (size_t n = below(7); n > 0; n--)
            name[n - 1] = "abcd"[below(4)];
        assert_int_equal(ht_list_matches(pattern, name), fnmatch(pattern, name, 0) == 0);
    }
}

static void any_flipped_bit_fails_the_checksum(void **state)
{
    uint8_t bytes[1024];
    struct ht_packet *packet = (struct ht_packet *)bytes;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t size = sizeof *packet + below(sizeof bytes - sizeof *packet);
        size_t at = offsetof(struct ht_packet, sequence);

        for (size_t i = 0; i < size; i++)
            bytes[i] = round % 2 ? (uint8_t)below(256) : 0;
        ht_packet_seal(packet, (uint32_t)size, 1);
        assert_true(ht_packet_intact(packet));
        bytes[at + below(size - at)] ^= (uint8_t)(1 << below(8));
        assert_false(ht_packet_intact(packet));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_the_shells_do),
        cmocka_unit_test(any_flipped_bit_fails_the_checksum),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
