/* Users' text in CSV, JSON and tables. */
#include "util/escape.h"

#include "util/table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct ht_out out;

static void expect(const char *text)
{
    ht_out_flush(&out);
    assert_string_equal(out.text, text);
    free(out.text);
    ht_out_open(&out, HT_OUT_MEMORY);
}

static void csv_quotes_separators_and_disarms_formulas(void **state)
{
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"a,b", "\"a,b\""},
        {"a;b", "\"a;b\""},
        {"\"q\"", "\"\"\"q\"\"\""},
        {"a\nb", "\"a\nb\""},
        {"=1+1", "'=1+1"},
        {"@x,y", "\"'@x,y\""},
        {"\x1b[m\xff", "\\x1b[m\\xff"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < HT_COUNT(cases); i++) {
        ht_out_csv(&out, cases[i][0]);
        expect(cases[i][1]);
    }
}

static void json_replaces_what_is_not_utf8(void **state)
{
    static const char *const cases[][2] = {
        {"\xf0\x9f\x99\x82", "\"\xf0\x9f\x99\x82\""},  {"\xc0\x80", "\"\\ufffd\\ufffd\""},
        {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\""}, {"a\xe2\x82", "\"a\\ufffd\\ufffd\""},
        {"\xc2\x9b\x7f", "\"\\u009b\\u007f\""},
    };

    (void)state;
    for (size_t i = 0; i < HT_COUNT(cases); i++) {
        ht_out_json(&out, cases[i][0], strlen(cases[i][0]));
        expect(cases[i][1]);
    }
}

static void a_table_aligns_wide_characters_and_cuts_between_them(void **state)
{
    static const struct ht_column columns[] = {{"Name", true, 0}, {"N", false, 0}, {"X", false, 1}};
    static const char *const cells[] = {
        "\u6838\u6838\u6838\u6838\u6838\u6838\u6838\u6838", "1", "x", "a\nb", "22", "x"};
    struct ht_text_table table = {.columns = columns, .column_count = HT_COUNT(columns)};

    (void)state;
    setenv("COLUMNS", "16", 1);
    for (size_t i = 0; i < HT_COUNT(cells); i++)
        ht_table_add(&table, cells[i]);
    ht_table_print(&table, &out);
    expect("Name           N\n"
           "\u6838\u6838\u6838\u6838...    1\n"
           "a\\nb          22\n");
}

static void amounts_change_unit_before_they_round_up(void **state)
{
    (void)state;
    assert_string_equal(ht_duration(999).text, "999 ns");
    assert_string_equal(ht_duration(999999).text, "1.00 ms");
    assert_string_equal(ht_size(1536).text, "1.50 KiB");
    assert_string_equal(ht_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_quotes_separators_and_disarms_formulas),
        cmocka_unit_test(json_replaces_what_is_not_utf8),
        cmocka_unit_test(a_table_aligns_wide_characters_and_cuts_between_them),
        cmocka_unit_test(amounts_change_unit_before_they_round_up),
    };

    ht_out_open(&out, HT_OUT_MEMORY);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
