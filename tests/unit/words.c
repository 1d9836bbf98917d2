#include "base/json.h"
#include "report/kernel_name.h"
#include "tests/unit/suite.h"

#include <string.h>

// NOLINTNEXTLINE(misc-misleading-bidirectional): the override is what is tested.
static const char hostile[] = "a\"\\\n\033[2J\xff\xc3\xa9\xe2\x80\xae\xed\xa0\x80";

START_TEST(test_text_stays_inert)
{
    struct text out = {0};
    text_add_safe(&out, hostile);
    ck_assert_str_eq(text_string(&out),
                     "a\"\\\\x0a\\x1b[2J\\xff\xc3\xa9\\xe2\\x80\\xae\\xed\\xa0\\x80");
    text_deinit(&out);
}
END_TEST

START_TEST(test_json_is_valid_whatever_the_string)
{
    struct text out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "a", "{\"\n\xff[");
    json_open(&out, "b", '[');
    json_put_number(&out, NULL, -1);
    json_put_string(&out, NULL, NULL);
    json_close(&out, ']');
    json_close(&out, '}');
    ck_assert_str_eq(text_string(&out), "{\"a\":\"{\\\"\\u000a\\\\xff[\",\"b\":[-1,null]}");
    text_deinit(&out);
}
END_TEST

START_TEST(test_kernel_names)
{
    static const char *const cases[][2] = {
        {"_Z3addPf", "add(float*)"},
        {"_ZN4demo4fillIfLi4EEEvPT_", "demo::fill<float, 4>(float*)"},
        {"scale", "scale"},
        {"_Z", "_Z"},
    };
    struct text out = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        text_clear(&out);
        kernel_name(&out, cases[i][0]);
        ck_assert_str_eq(text_string(&out), cases[i][1]);
    }
    text_deinit(&out);
}
END_TEST

START_TEST(test_a_64_kb_name_is_demangled_and_folded)
{
    struct text symbol = {0}, out = {0};
    text_add(&symbol, "_Z1kILi4E1tI");
    while (symbol.length < 65536)
        text_printf(&symbol, "500n%0499zu", symbol.length);
    text_add(&symbol, "EEvPf");
    kernel_name_brief(&out, text_string(&symbol));
    ck_assert_str_eq(text_string(&out), "k<4, t<...> >(float*)");
    text_deinit(&symbol);
    text_deinit(&out);
}
END_TEST

START_TEST(test_a_name_that_would_be_exponentially_long_stays_mangled)
{
    /* Each parameter is a template of the one before it, twice. */
    struct text symbol = {0}, out = {0};
    text_add(&symbol, "_Z1f1aIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        text_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    kernel_name(&out, text_string(&symbol));
    ck_assert_str_eq(text_string(&out), text_string(&symbol));
    text_deinit(&symbol);
    text_deinit(&out);
}
END_TEST

UNIT_SUITE(words)
{
    tcase_add_test(tcase, test_text_stays_inert);
    tcase_add_test(tcase, test_json_is_valid_whatever_the_string);
    tcase_add_test(tcase, test_kernel_names);
    tcase_add_test(tcase, test_a_64_kb_name_is_demangled_and_folded);
    tcase_add_test(tcase, test_a_name_that_would_be_exponentially_long_stays_mangled);
}
