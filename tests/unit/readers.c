#include "policy/rescue/ptx_outline.h"
#include "probe/code/fatbin.h"
#include "report/image_text.h"
#include "tests/unit/guarded.h"
#include "tests/unit/suite.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

START_TEST(test_cursor_fails_without_moving_and_stays_failed)
{
    struct cursor c = cursor_over("\x01\x02\x03", 3);
    ck_assert_uint_eq(cursor_u16(&c), 0x0201);
    ck_assert_uint_eq(cursor_u16(&c), 0);
    ck_assert(c.failed && c.pos == 2);
    ck_assert_uint_eq(cursor_u8(&c), 0);
    ck_assert(cursor_slice(cursor_over("abc", 3), 2, UINT64_MAX).failed);
    ck_assert_ptr_null(cursor_string_at(cursor_over("abc", 3), 0));
}
END_TEST

/* What nvcc was asked for, in the order in which it writes the images. */
static const struct {
    const char *file, *targets;
    enum packing packing; /* of the first image */
    unsigned version;     /* its toolkit, or its ISA if it is PTX */
} expectations[] = {
    {"sm_52.fatbin", "sm_52", PACKING_NONE, VERSION(12, 9)},
    {"sm_90a.fatbin", "sm_90a", PACKING_NONE, VERSION(12, 9)},
    {"sm_100f.fatbin", "sm_100f", PACKING_NONE, VERSION(12, 9)},
    {"sm_120f-cuda13.fatbin", "sm_120f", PACKING_NONE, VERSION(13, 2)},
    {"compute_90a.fatbin", "compute_90a", PACKING_LZ4, VERSION(8, 8)},
    {"compute_100f.fatbin", "compute_100f", PACKING_LZ4, VERSION(8, 8)},
    {"compute_75-cuda13.fatbin", "compute_75", PACKING_ZSTD, VERSION(9, 2)},
    {"gap.fatbin", "sm_50 sm_70 sm_80", PACKING_NONE, VERSION(12, 9)},
    {"concat.fatbin", "compute_80 compute_90 sm_80 sm_90a sm_100f sm_120", PACKING_ZSTD,
     VERSION(9, 5)},
    {"concat-lz4.fatbin", "sm_75 sm_80", PACKING_LZ4, VERSION(13, 5)},
    {"sm_52.cubin", "sm_52", PACKING_NONE, VERSION(12, 9)},
    {"sm_90a.cubin", "sm_90a", PACKING_NONE, VERSION(12, 9)},
    {"sm_100a.cubin", "sm_100a", PACKING_NONE, VERSION(12, 9)},
    {"sm_100f.cubin", "sm_100f", PACKING_NONE, VERSION(12, 9)},
    {"sm_80-cuda13.cubin", "sm_80", PACKING_NONE, VERSION(13, 2)},
    {"sm_90a-cuda13.cubin", "sm_90a", PACKING_NONE, VERSION(13, 2)},
    {"sm_100f-cuda13.cubin", "sm_100f", PACKING_NONE, VERSION(13, 2)},
    {"compute_90a.ptx", "compute_90a", PACKING_NONE, VERSION(8, 8)},
};

START_TEST(test_targets_and_versions_are_those_that_nvcc_was_given)
{
    struct unit unit = fixture_unit(expectations[_i].file);
    struct text targets = {0};
    for (size_t i = 0; i < unit.image_count; i++) {
        ck_assert_int_eq(image_inspect(&unit.source, &unit.images[i]), READ_OK);
        text_add(&targets, i ? " " : "");
        text_add(&targets, target_label(&unit.images[i]).text);
    }
    ck_assert_str_eq(text_string(&targets), expectations[_i].targets);
    ck_assert_int_eq(unit.images->packing, expectations[_i].packing);
    ck_assert_uint_eq(unit.images->toolkit + unit.images->isa, expectations[_i].version);
    text_deinit(&targets);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_compressed_images_unpack_to_the_raw_ones)
{
    struct unit raw = fixture_unit("raw.fatbin");
    struct unit packed = fixture_unit(_i ? "zstd.fatbin" : "lz4.fatbin");
    ck_assert_uint_eq(packed.image_count, 2);
    for (size_t i = 0; i < 2; i++) {
        struct blob expected, got;
        ck_assert_int_eq(packed.images[i].packing, _i ? PACKING_ZSTD : PACKING_LZ4);
        ck_assert_int_eq(image_unpack(&raw.source, &raw.images[i], &expected), READ_OK);
        ck_assert_int_eq(image_unpack(&packed.source, &packed.images[i], &got), READ_OK);
        /* Only raw payloads are padded. */
        ck_assert_uint_lt(expected.data.size - got.data.size, 8);
        ck_assert_mem_eq(got.data.bytes, expected.data.bytes, got.data.size);
        blob_deinit(&expected);
        blob_deinit(&got);
    }
    unit_deinit(&raw);
    unit_deinit(&packed);
}
END_TEST

START_TEST(test_each_member_unpacks_to_its_own_image)
{
    struct unit unit = fixture_unit("concat-lz4.fatbin");
    const char *kernel = "_Z9from_sm80Pf";
    ck_assert_int_eq(image_has_kernel(&unit.source, &unit.images[0], kernel), ANSWER_NO);
    ck_assert_int_eq(image_has_kernel(&unit.source, &unit.images[1], kernel), ANSWER_YES);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_a_copied_member_is_an_ordinary_entry)
{
    struct unit unit = fixture_unit("concat.fatbin"), copy;
    struct text writer = {0};
    for (size_t i = 0; i < unit.image_count; i++)
        fatbin_add_copy(&writer, &unit, &unit.images[i]);
    struct source source = source_of_memory(writer.bytes, writer.length);
    ck_assert(!writer.failed && unit_init(&source, &copy) == READ_OK);
    ck_assert_uint_eq(copy.image_count, unit.image_count);
    for (size_t i = 0; i < copy.image_count; i++) {
        struct image *image = &copy.images[i];
        ck_assert(!image->is_member && image_order(image, &unit.images[i]) == 0);
        ck_assert_int_eq(image_has_kernel(&source, image, "scale"), ANSWER_YES);
    }
    char options[4];
    ck_assert(source_copy(&source, copy.images[1].options_offset, sizeof options, options));
    ck_assert_mem_eq(options, "-O2 ", sizeof options);
    unit_deinit(&unit);
    unit_deinit(&copy);
    free(writer.bytes);
}
END_TEST

/* Each row changes one 32-bit field of concat-lz4.fatbin, whose members start at 88 and 168. */
static const struct {
    size_t offset;
    uint32_t value;
} odd_tables[] = {
    {16 + 24, 2},           /* a later version */
    {80, 0},                /* no members */
    {80, 1},                /* fewer members than headers */
    {80, 3},                /* more members than headers */
    {84, 64},               /* the table's size */
    {168 + 4, UINT32_MAX},  /* a member's offset */
    {168 + 8, 1 << 20},     /* a member's size */
    {168 + 36, UINT32_MAX}, /* the length of a member's name */
    {168 + 40, 0x8011},     /* a member that is compressed again */
};

START_TEST(test_an_odd_table_of_members_gives_one_unknown_image)
{
    struct source whole = fixture_bytes("concat-lz4.fatbin");
    struct source source = guarded_copy(whole.bytes, whole.size);
    memcpy((uint8_t *)source.bytes + odd_tables[_i].offset, &odd_tables[_i].value, 4);
    struct unit unit;
    ck_assert_int_eq(unit_init(&source, &unit), READ_OK);
    ck_assert(unit.image_count == 1 && unit.images->kind == IMAGE_UNKNOWN);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_tile_ir_is_named_and_left_unread)
{
    struct unit unit = fixture_unit(_i ? "tile.fatbin" : "tile.tilebc");
    ck_assert_uint_eq(unit.image_count, 1);
    struct label label = target_label(unit.images);
    ck_assert_str_eq(label.text, _i ? "tileir_90" : "tileir");
    ck_assert_int_eq(image_inspect(&unit.source, unit.images), READ_OPAQUE);
    ck_assert_int_eq(unit_has_kernels(&unit), ANSWER_UNKNOWN);
    unit_deinit(&unit);
}
END_TEST

static bool count_kernel(void *context, const char *symbol, size_t length)
{
    ck_assert(length > 13 && memcmp(symbol, "_ZN4demo4fill", 13) == 0);
    ++*(int *)context;
    return true;
}

START_TEST(test_only_kernels_are_listed)
{
    const char *files[] = {"symbols.cubin", "symbols.ptx", "symbols.fatbin"};
    struct unit unit = fixture_unit(files[_i]);
    int count = 0;
    unit_each_kernel(&unit, count_kernel, &count);
    ck_assert_int_eq(count, 2);
    ck_assert_int_eq(image_has_kernel(&unit.source, unit.images, "_ZN4demo4fillIfLi4EEEvPT_"),
                     ANSWER_YES);
    ck_assert_int_eq(image_has_kernel(&unit.source, unit.images, "_ZN4demo4fill"), ANSWER_NO);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_empty_opaque_and_dropped_units_are_told_apart)
{
    struct unit empty = fixture_unit("empty.fatbin");
    struct unit lto = fixture_unit("lto-cuda13.fatbin");
    struct unit dropped = fixture_unit("sm_80.fatbin");
    unit_drop_bytes(&dropped);
    ck_assert_int_eq(unit_has_kernels(&empty), ANSWER_NO);
    ck_assert_int_eq(unit_has_kernels(&lto), ANSWER_UNKNOWN);
    ck_assert_int_eq(unit_has_kernels(&dropped), ANSWER_UNKNOWN);
    ck_assert_int_eq(image_inspect(&dropped.source, dropped.images), READ_OPAQUE);
    unit_deinit(&empty);
    unit_deinit(&lto);
    unit_deinit(&dropped);
}
END_TEST

/* Whether reading all of it finds nothing wrong. */
static bool reads_as_whole(struct source source)
{
    struct unit unit;
    bool whole = unit_init(&source, &unit) == READ_OK;
    for (size_t i = 0; i < unit.image_count; i++)
        whole &= image_inspect(&unit.source, &unit.images[i]) != READ_DAMAGED;
    unit_has_kernels(&unit);
    unit_deinit(&unit);
    return whole;
}

static const char *const binaries[] = {"raw.fatbin",       "lz4.fatbin",           "zstd.fatbin",
                                       "sm_52.cubin",      "sm_100f-cuda13.cubin", "concat.fatbin",
                                       "concat-lz4.fatbin"};

START_TEST(test_every_truncation_is_damage)
{
    struct source whole = fixture_bytes(binaries[_i]);
    for (size_t size = 0; size <= whole.size; size++) {
        if (reads_as_whole(guarded_copy(whole.bytes, size)) != (size == whole.size))
            ck_abort_msg("%s cut to %zu bytes", binaries[_i], size);
    }
}
END_TEST

START_TEST(test_no_truncation_of_ptx_leads_outside)
{
    static const char text[] =
        ".version 7.0 .target sm_70 .extern .global .func f(.param .b8 p[4]);"
        ".entry k() { st.u32 [%SP], 1; /* a */ call f; } .pragma \"x\";";
    size_t whole = 0;
    for (size_t size = 0; size < sizeof text; size++) {
        struct source copy = guarded_copy(text, size);
        struct ptx_outline outline;
        whole += ptx_outline_init(cursor_over(copy.bytes, size), &outline) == READ_OK &&
                 HASH_COUNT(outline.functions) == 2 &&
                 ((struct ptx_function *)outline.functions->hh.next)->has_body;
        ptx_outline_deinit(&outline);
    }
    ck_assert_uint_gt(whole, 0);
    ck_assert_uint_le(whole, strlen(strrchr(text, '}')));
}
END_TEST

START_TEST(test_no_changed_byte_leads_outside)
{
    struct source whole = fixture_bytes(binaries[_i]);
    size_t noticed = 0;
    for (size_t at = 0; at < whole.size; at++) {
        struct source copy = guarded_copy(whole.bytes, whole.size);
        ((uint8_t *)copy.bytes)[at] ^= 0xff;
        noticed += !reads_as_whole(copy);
    }
    ck_assert_uint_gt(noticed, 16);
}
END_TEST

START_TEST(test_foreign_input_is_named)
{
    static const char *const cases[][2] = {
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
        {"<!DOCTYPE html>", "HTML"},
        {"", "empty"},
        {"hello", "not a fat binary"},
        {".version 8.0\n", "not a fat binary"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        struct source source = guarded_copy(cases[i][0], strlen(cases[i][0]));
        struct unit unit;
        ck_assert_int_eq(unit_init(&source, &unit), READ_DAMAGED);
        ck_assert_ptr_nonnull(strstr(unit.damage, cases[i][1]));
        unit_deinit(&unit);
    }
}
END_TEST

START_TEST(test_ptx_comments_and_strings_hide_nothing_and_add_nothing)
{
    const char *text = "/* .version 1.0 */ // .target sm_20\r\n.version 7.8\r\n"
                       ".target texmode_independent, sm_86, debug\n"
                       ".file 1 \"/a/.entry fake {.cu\"\n// .entry commented(\n"
                       ".visible .entry\treal(){ret;}";
    struct source source = guarded_copy(text, strlen(text));
    struct unit unit;
    ck_assert_int_eq(unit_init(&source, &unit), READ_OK);
    ck_assert_int_eq(image_inspect(&source, unit.images), READ_OK);
    ck_assert(unit.images->isa == VERSION(7, 8) && unit.images->arch.number == 86);
    ck_assert_int_eq(image_has_kernel(&source, unit.images, "real"), ANSWER_YES);
    ck_assert_int_eq(image_has_kernel(&source, unit.images, "fake"), ANSWER_NO);
    ck_assert_int_eq(image_has_kernel(&source, unit.images, "commented"), ANSWER_NO);
    ck_assert(!ptx_is_whole(cursor_over(text, strlen(text) - 1)));
    unit_deinit(&unit);
}
END_TEST

UNIT_SUITE(readers)
{
    tcase_set_timeout(tcase, 60);
    tcase_add_test(tcase, test_cursor_fails_without_moving_and_stays_failed);
    tcase_add_loop_test(tcase, test_targets_and_versions_are_those_that_nvcc_was_given, 0,
                        COUNT(expectations));
    tcase_add_loop_test(tcase, test_compressed_images_unpack_to_the_raw_ones, 0, 2);
    tcase_add_test(tcase, test_each_member_unpacks_to_its_own_image);
    tcase_add_test(tcase, test_a_copied_member_is_an_ordinary_entry);
    tcase_add_loop_test(tcase, test_an_odd_table_of_members_gives_one_unknown_image, 0,
                        COUNT(odd_tables));
    tcase_add_loop_test(tcase, test_tile_ir_is_named_and_left_unread, 0, 2);
    tcase_add_loop_test(tcase, test_only_kernels_are_listed, 0, 3);
    tcase_add_test(tcase, test_empty_opaque_and_dropped_units_are_told_apart);
    tcase_add_loop_test(tcase, test_every_truncation_is_damage, 0, COUNT(binaries));
    tcase_add_loop_test(tcase, test_no_changed_byte_leads_outside, 0, COUNT(binaries));
    tcase_add_test(tcase, test_no_truncation_of_ptx_leads_outside);
    tcase_add_test(tcase, test_foreign_input_is_named);
    tcase_add_test(tcase, test_ptx_comments_and_strings_hide_nothing_and_add_nothing);
}
