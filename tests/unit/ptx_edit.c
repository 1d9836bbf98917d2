/* The editing of PTX. Each expected text ends in the newline that comes before an appendix. */
#include "policy/rescue/ptx_outline.h"
#include "tests/unit/guarded.h"
#include "tests/unit/tables.h"

#define HEADER ".version 8.8\n.target sm_80\n"

#define MOST_FUNCTIONS 3

struct edit {
    unsigned isa;
    struct arch target;
    const enum cut *cuts; /* MOST_FUNCTIONS of them, unless the text has no function */
    const char *appendix;
};

static bool apply(struct ptx_outline *outline, struct edit edit, struct blob *ret)
{
    struct ptx_function *function = outline->functions;
    for (size_t i = 0; function && i < MOST_FUNCTIONS; i++, function = function->hh.next)
        function->cut = edit.cuts[i];
    struct image header = {.isa = edit.isa, .arch = edit.target};
    return ptx_edit(outline, &header, edit.appendix ?: "", ret);
}

static void check_edit(const char *name, const char *ptx, struct edit edit, const char *expected)
{
    struct source source = guarded_copy(ptx, strlen(ptx));
    struct ptx_outline outline;
    struct blob output;
    ck_assert_msg(ptx_outline_init(cursor_over(source.bytes, source.size), &outline) == READ_OK &&
                      apply(&outline, edit, &output),
                  "%s: the edit failed", name);
    ck_assert_msg(output.data.size == strlen(expected) &&
                      strcmp((const char *)output.data.bytes, expected) == 0,
                  "%s: got\n%s\nand not\n%s", name, (const char *)output.data.bytes, expected);
    blob_deinit(&output);
    ptx_outline_deinit(&outline);
}

static const struct header_row {
    const char *name, *ptx;
    struct edit edit;
    const char *expected;
} headers[] = {
    // clang-format off
    {"no change", HEADER, {VERSION(8, 8), .target = {80, 0}}, HEADER "\n"},
    {"version", HEADER, {VERSION(7, 0), .target = {80, 0}}, ".version 7.0\n.target sm_80\n\n"},
    {"longer version", HEADER, {VERSION(10, 12), .target = {80, 0}},
     ".version 10.12\n.target sm_80\n\n"},
    {"shorter target", ".version 8.8\n.target sm_120\n", {VERSION(8, 8), .target = {80, 0}},
     HEADER "\n"},
    {"suffix written", ".version 8.8\n.target sm_90a\n", {VERSION(8, 2), .target = {90, 'a'}},
     ".version 8.2\n.target sm_90a\n\n"},
    {"suffix dropped", ".version 8.8\n.target sm_100f\n", {VERSION(8, 8), .target = {80, 0}},
     HEADER "\n"},
    {"the target's options stay", ".version 8.8\n.target sm_80, debug\n.address_size 64\n",
     {VERSION(8, 8), .target = {50, 0}},
     ".version 8.8\n.target sm_50, debug\n.address_size 64\n\n"},
    {"comments and spacing stay", "// .version 8.8\r\n.version\t8.8 /* sm_80 */ .target  sm_80\r\n",
     {VERSION(7, 0), .target = {50, 0}},
     "// .version 8.8\r\n.version\t7.0 /* sm_80 */ .target  sm_50\r\n\n"},
    {"the appendix escapes a last comment", HEADER "// end",
     {VERSION(8, 8), {80, 0}, .appendix = "more\n"}, HEADER "// end\nmore\n"},
    // clang-format on
};

START_TEST(test_only_the_version_and_the_target_change)
{
    check_edit(headers[_i].name, headers[_i].ptx, headers[_i].edit, headers[_i].expected);
}
END_TEST

/* `cuts` has an item for each function, in the order of their first mention. */
static const struct cut_row {
    const char *name, *ptx;
    enum cut cuts[MOST_FUNCTIONS];
    const char *expected;
} cuts[] = {
    // clang-format off
    {"no cut", HEADER ".entry k() { ret; }", {CUT_NONE}, HEADER ".entry k() { ret; }\n"},
    {"kernel body", HEADER ".visible .entry k(.param .u64 p) { ret; }", {CUT_BODY},
     HEADER ".visible .entry k(.param .u64 p) { trap; }\n"},
    {"kernel parameters", HEADER ".visible .entry k(.param .u64 p) { ret; }", {CUT_PARAMETERS},
     HEADER ".visible .entry k() { trap; }\n"},
    {"kernel without a parameter list", HEADER ".entry k{ ret; }", {CUT_BODY},
     HEADER ".entry k { trap; }\n"},
    {"a kernel loses its directives", HEADER ".entry k() .maxntid 128 .explicitcluster { ret; }",
     {CUT_BODY}, HEADER ".entry k() { trap; }\n"},
    {"a function keeps its directives", HEADER ".func f() .noreturn { exit; }", {CUT_BODY},
     HEADER ".func f() .noreturn { trap; }\n"},
    {"a function keeps its parameters", HEADER ".func (.param .b32 r) f(.param .b32 p) { ret; }",
     {CUT_PARAMETERS}, HEADER ".func (.param .b32 r) f(.param .b32 p) { trap; }\n"},
    {"a declaration has nothing to cut", HEADER ".extern .func f();", {CUT_BODY},
     HEADER ".extern .func f();\n"},
    {"inner braces", HEADER ".entry k() { { ret; } /* } */ } .global .b8 x = {1};", {CUT_BODY},
     HEADER ".entry k() { trap; } .global .b8 x = {1};\n"},
    {"the neighbours stay", HEADER ".entry a() { ret; } .entry b() { ret; } .entry c() { ret; }",
     {CUT_NONE, CUT_BODY, CUT_NONE},
     HEADER ".entry a() { ret; } .entry b() { trap; } .entry c() { ret; }\n"},
    {"declared before, defined after",
     HEADER ".func f(); .entry k() { call f; } .func f() { ret; }", {CUT_BODY, CUT_BODY},
     HEADER ".func f(); .entry k() { trap; } .func f() { trap; }\n"},
    {"the body's lines stay", HEADER ".entry k(\n.param .u64 p\n)\n{\nret;\n}\n// next", {CUT_BODY},
     HEADER ".entry k(\n.param .u64 p\n) { trap; }\n\n\n\n// next\n"},
    {"the parameters' lines stay", HEADER ".entry k(\n.param .u64 p\n)\n{\nret;\n}\n// next",
     {CUT_PARAMETERS}, HEADER ".entry k() { trap; }\n\n\n\n\n\n// next\n"},
    // clang-format on
};

START_TEST(test_a_cut_function_traps)
{
    struct edit edit = {VERSION(8, 8), {80, 0}, cuts[_i].cuts, NULL};
    check_edit(cuts[_i].name, cuts[_i].ptx, edit, cuts[_i].expected);
}
END_TEST

/* The compiler's messages about the edited text are matched to the original by line number. */
START_TEST(test_the_functions_of_real_ptx_stay_on_their_lines)
{
    struct source source = fixture_bytes("symbols.ptx");
    struct ptx_outline before, after;
    ck_assert_int_eq(ptx_outline_init(cursor_over(source.bytes, source.size), &before), READ_OK);
    ck_assert_uint_eq(HASH_COUNT(before.functions), 3);
    const enum cut all[] = {CUT_BODY, CUT_PARAMETERS, CUT_BODY};
    struct blob output;
    ck_assert(apply(&before, (struct edit){VERSION(7, 0), {50, 0}, all, NULL}, &output));
    ck_assert_int_eq(ptx_outline_init(output.data, &after), READ_OK);
    ck_assert_uint_lt(after.text.size, before.text.size);
    ck_assert_uint_eq(HASH_COUNT(after.functions), HASH_COUNT(before.functions));
    for (struct ptx_function *a = after.functions, *b = before.functions; b;
         a = a->hh.next, b = b->hh.next)
        ck_assert_uint_eq(a->first_line, b->first_line);
    ck_assert_uint_eq(after.line_count, before.line_count + 1);
    ptx_outline_deinit(&after);
    ptx_outline_deinit(&before);
    blob_deinit(&output);
}
END_TEST

UNIT_SUITE(ptx_edit)
{
    ADD_TABLE(tcase, test_only_the_version_and_the_target_change, headers);
    ADD_TABLE(tcase, test_a_cut_function_traps, cuts);
    tcase_add_test(tcase, test_the_functions_of_real_ptx_stay_on_their_lines);
}
