/*
 * The choice of a rescue's method, as docs/rescue.md defines it. An expected plan reads
 * "METHOD TARGET ISA", with a "*" after it if it changes the unit's virtual architecture.
 */
#include "tests/unit/scenes.h"
#include "tests/unit/tables.h"

#include <stdlib.h>

static void add_plan(struct text *text, struct rescue_plan plan)
{
    add_separator(text, ", ");
    add_plan_outcome(text, &plan);
    if (!plan.method)
        return;
    text_add(text, " ");
    add_image_name(text, plan.image, plan.isa);
    text_add(text, plan.changes_virtual_arch ? "*" : "");
}

/* The fixtures' PTX is of ISA 8.8, or 9.2 in those from CUDA 13. */
static const struct unit_row {
    const char *name, *recipe;
    struct device device;
    enum cause cause;
    const char *expected;
} units[] = {
    // clang-format off
    /* A unit that might load by itself is left alone. */
    {"the cubin fits", "sm_80-ptx", {.arch = 86}, CAUSE_NONE, "none"},
    {"the PTX fits", "sm_80-ptx", {.arch = 90}, CAUSE_NONE, "none"},
    {"doubtful misfit", "sm_80+compute_90a", {.arch = 87}, CAUSE_ARCH_GAP, "none"},
    {"unknown kind of image", "unknown:sm_70+compute_80", {.arch = 70}, CAUSE_NONE, "none"},

    /* Each method has its occasion. */
    {"zstd cubin, old driver", "zstd", {.arch = 80, .driver = VERSION(12, 3)},
     CAUSE_IMAGE_TOO_NEW, "unpack sm_80"},
    {"unpacking needs no JIT", "zstd", {.arch = 80, .driver = VERSION(12, 3), .jit_disabled = true},
     CAUSE_IMAGE_TOO_NEW, "unpack sm_80"},
    {"damaged cubin", "broken:sm_80+compute_80", {.arch = 80},
     CAUSE_IMAGE_CORRUPT, "ptx compute_80 8.8"},
    {"cubin too new", "sm_80-cuda13+compute_80", {.arch = 86, .driver = VERSION(12, 9)},
     CAUSE_IMAGE_TOO_NEW, "ptx compute_80 8.8"},
    {"PTX too new", "compute_80", {.arch = 86, .driver = VERSION(12, 2)},
     CAUSE_PTX_TOO_NEW, "version compute_80 8.2"},
    {"cubin and PTX too new", "sm_80-ptx-cuda13", {.arch = 80, .driver = VERSION(12, 9)},
     CAUSE_IMAGE_TOO_NEW, "version compute_80 8.8"},
    {"the GPU's own suffix", "compute_90a", {.arch = 90, .driver = VERSION(12, 2)},
     CAUSE_PTX_TOO_NEW, "version compute_90a 8.2"},
    {"GPU too old", "sm_52_up", {.arch = 50}, CAUSE_DEVICE_TOO_OLD, "retarget compute_70 8.8*"},
    {"GPU in a gap", "gap+compute_80", {.arch = 61}, CAUSE_ARCH_GAP, "retarget compute_80 8.8*"},
    {"GPU and driver too old", "compute_80", {.arch = 70, .driver = VERSION(11, 4)},
     CAUSE_DEVICE_TOO_OLD, "retarget compute_80 7.4*"},

    /* The highest PTX that fits is chosen, or else the lowest above the GPU. */
    {"highest that fits", "broken:sm_80+compute_50+compute_70", {.arch = 80},
     CAUSE_IMAGE_CORRUPT, "ptx compute_70 8.8*"},
    {"highest comes first", "broken:sm_80+compute_70+compute_50", {.arch = 80},
     CAUSE_IMAGE_CORRUPT, "ptx compute_70 8.8*"},
    {"fitting before higher", "broken:sm_70+compute_80+compute_50", {.arch = 70},
     CAUSE_IMAGE_CORRUPT, "ptx compute_50 8.8*"},
    {"sound before damaged", "broken:compute_80+compute_70", {.arch = 80},
     CAUSE_IMAGE_CORRUPT, "ptx compute_70 8.8*"},
    {"lowest above", "compute_80+compute_70", {.arch = 61},
     CAUSE_DEVICE_TOO_OLD, "retarget compute_70 8.8*"},
    {"lowest comes first", "compute_70+compute_80", {.arch = 61},
     CAUSE_DEVICE_TOO_OLD, "retarget compute_70 8.8*"},
    {"plain beside a suffix", "compute_80+compute_90a", {.arch = 70},
     CAUSE_DEVICE_TOO_OLD, "retarget compute_80 8.8*"},

    /* These units are refused. */
    {"only cubins", "sm_80", {.arch = 70}, CAUSE_DEVICE_TOO_OLD, "refused no-ptx"},
    {"only damaged PTX", "broken:compute_80", {.arch = 80}, CAUSE_IMAGE_CORRUPT, "refused no-ptx"},
    {"only obfuscated PTX", "opaque:compute_80", {.arch = 70},
     CAUSE_DEVICE_TOO_OLD, "refused no-ptx"},
    {"no retargeting if a cubin fits", "broken:sm_70+compute_80", {.arch = 70},
     CAUSE_IMAGE_CORRUPT, "refused no-ptx"},
    {"a later GPU's suffix", "compute_90a", {.arch = 80}, CAUSE_DEVICE_TOO_OLD, "refused suffix"},
    {"another family's suffix", "compute_100f", {.arch = 120},
     CAUSE_ARCH_SPECIFIC, "refused suffix"},
    {"relocatable PTX", "rdc-caller", {.arch = 60}, CAUSE_DEVICE_TOO_OLD, "refused relocatable"},
    {"JIT disabled", "sm_80-ptx", {.arch = 90, .jit_disabled = true},
     CAUSE_JIT_DISABLED, "refused jit-disabled"},
    {"JIT disabled, GPU too old", "sm_80-ptx", {.arch = 70, .jit_disabled = true},
     CAUSE_DEVICE_TOO_OLD, "refused jit-disabled"},
    {"JIT forced", "sm_70+compute_80", {.arch = 70, .jit_forced = true},
     CAUSE_JIT_FORCED, "refused jit-forced"},
    {"damaged container", "compute_80+torn:sm_80", {.arch = 80},
     CAUSE_IMAGE_CORRUPT, "refused unreadable"},
    // clang-format on
};

START_TEST(test_the_plan_follows_from_images_and_device)
{
    const struct unit_row *row = &units[_i];
    struct unit unit = recipe_unit(row->recipe);
    fit_unit_inspecting(&unit, &row->device);
    struct rescue_plan plan = rescue_plan(&unit, &row->device);
    struct text summary = {0};
    add_plan(&summary, plan);
    ASSERT_ROW_TEXT(row, &summary, row->expected);
    ASSERT_ROW(row, plan.cause == row->cause);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_the_output_of_a_device_link_is_refused)
{
    struct unit linked = recipe_unit("rdc-linked"), part = recipe_unit("rdc-caller");
    ck_assert(unit_add_part(&linked, &part));
    struct rescue_plan plan = rescue_plan(&linked, &(struct device){.arch = 60});
    ck_assert_int_eq(plan.method, RESCUE_NONE);
    ck_assert_int_eq(plan.refusal, REFUSAL_RELOCATABLE);
    unit_deinit(&linked);
}
END_TEST

/* With `-gencode arch=compute_70,code=sm_80`, a cubin's virtual architecture is not its target. */
START_TEST(test_the_ptx_that_a_cubin_was_made_from_changes_nothing)
{
    struct device device = {.arch = 80, .driver = VERSION(12, 9)};
    struct unit unit = recipe_unit("sm_80-cuda13+compute_70");
    fit_unit_inspecting(&unit, &device);
    ck_assert(rescue_plan(&unit, &device).changes_virtual_arch);
    unit.images->virtual_arch = 70;
    struct rescue_plan plan = rescue_plan(&unit, &device);
    ck_assert_int_eq(plan.method, RESCUE_PTX);
    ck_assert(!plan.changes_virtual_arch);
    unit_deinit(&unit);
}
END_TEST

/* A scene's PTX is of ISA 7.0, which knows sm_80 but not sm_86 (7.1) or sm_89 (7.8). */
static const struct isa_row {
    const char *name;
    unsigned arch, driver;
    const char *expected;
} isas[] = {
    {"the ISA knows the GPU", 75, VERSION(12, 4), "retarget compute_90 7.0*"},
    {"raised for sm_86", 86, VERSION(12, 4), "retarget compute_90 7.1*"},
    {"raised for sm_89", 89, 0, "retarget compute_90 7.8*"},
    {"never above the driver", 89, VERSION(11, 4), "retarget compute_90 7.4*"},
    {"driver newer than the table", 86, VERSION(99, 0), "retarget compute_90 7.1*"},
};

START_TEST(test_the_isa_suits_both_the_new_target_and_the_driver)
{
    const struct isa_row *row = &isas[_i];
    struct scene *scene = scene_of_images("", row->arch, row->driver, "compute_90");
    struct text summary = {0};
    add_plan(&summary, rescue_plan(&scene->unit, scene->devices));
    ASSERT_ROW_TEXT(row, &summary, row->expected);
}
END_TEST

/* All units of a file must end up with one virtual architecture. `expected` has a plan for each. */
static const struct file_row {
    const char *name, *recipes;
    struct device device;
    unsigned allowances;
    bool first_refused; /* The driver refused the first unit's cubin after it had been counted. */
    const char *expected;
} files[] = {
    // clang-format off
    {"nothing to rescue", "sm_80-ptx compute_70", {.arch = 80}, ALLOW_REPLACE,
     .expected = "none, none"},
    {"all need the same PTX", "compute_70 other-compute_70", {.arch = 61},
     .expected = "retarget compute_70 8.8*, retarget compute_70 8.8*"},
    {"beside a unit without kernels", "compute_70 empty", {.arch = 52},
     .expected = "retarget compute_70 8.8*, none"},
    {"beside a refused unit", "compute_70 sm_80", {.arch = 61},
     .expected = "retarget compute_70 8.8*, refused no-ptx"},
    {"beside a refused unit whose cubin fits", "compute_70 broken:sm_50", {.arch = 50},
     .expected = "retarget compute_70 8.8*, refused no-ptx"},
    {"the architecture does not change", "broken:sm_80+compute_80 compute_70", {.arch = 80},
     .expected = "ptx compute_80 8.8, none"},
    {"native unit of the same architecture", "broken:sm_80+compute_70 other-compute_70",
     {.arch = 80}, .expected = "ptx compute_70 8.8*, none"},

    /* A unit that works is replaced only if the user allows it, and only if all can be. */
    {"native unit with the same PTX", "compute_70 sm_50+compute_70", {.arch = 50},
     ALLOW_WARP_SYNC | ALLOW_EMPTY, .expected = "refused native-beside, none"},
    {"replaced", "compute_70 sm_50+compute_70", {.arch = 50}, ALLOW_REPLACE,
     .expected = "retarget compute_70 8.8*, retarget compute_70 8.8*"},
    {"only the odd unit is replaced", "broken:sm_80+compute_70 sm_80+compute_70 compute_70",
     {.arch = 80}, ALLOW_REPLACE, .expected = "ptx compute_70 8.8*, ptx compute_70 8.8*, none"},
    {"native unit without PTX", "compute_70 sm_50", {.arch = 50},
     .expected = "refused mixed-file, none"},
    {"native unit with other PTX", "compute_70 sm_50+compute_80", {.arch = 50}, ALLOW_REPLACE,
     .expected = "refused mixed-file, none"},
    {"one of two is replaceable", "compute_70 sm_50+compute_70 sm_50", {.arch = 50}, ALLOW_REPLACE,
     .expected = "refused mixed-file, none, none"},

    /* The PTX that most units would use is chosen for all. */
    {"the minority follows", "compute_80 compute_80 compute_70+compute_80", {.arch = 61},
     .expected = "retarget compute_80 8.8*, retarget compute_80 8.8*, retarget compute_80 8.8*"},
    {"the minority cannot follow", "compute_80 compute_80 compute_70", {.arch = 61},
     .expected = "retarget compute_80 8.8*, retarget compute_80 8.8*, refused mixed-file"},
    {"a tie goes to the lower", "compute_80 compute_70", {.arch = 61},
     .expected = "refused mixed-file, retarget compute_70 8.8*"},

    /* After a late refusal the other units may have been loaded, so none can be replaced. */
    {"late refusal of the only unit", "sm_80+compute_70", {.arch = 80}, .first_refused = true,
     .expected = "ptx compute_70 8.8*"},
    {"late refusal beside a native unit", "sm_80+compute_70 sm_80+compute_70", {.arch = 80},
     ALLOW_REPLACE, true, "refused mixed-file, none"},
    // clang-format on
};

START_TEST(test_a_file_keeps_one_virtual_architecture)
{
    const struct file_row *row = &files[_i];
    struct unit members[3] = {0};
    struct arch_counts counts = {0};
    size_t count = 0;
    char *recipes = strdup(row->recipes), *rest = recipes;
    for (const char *recipe; (recipe = strsep(&rest, " ")); count++) {
        ck_assert(count < ROW_COUNT(members));
        members[count] = recipe_unit(recipe);
        arch_counts_add(&counts, &members[count], &row->device);
    }
    free(recipes);
    struct text summary = {0};
    for (size_t i = 0; i < count; i++) {
        bool refused = row->first_refused && i == 0;
        if (refused)
            members[i].images->damage = "the driver refused it";
        add_plan(&summary,
                 rescue_plan_in_file(&members[i], &row->device, &counts, refused, row->allowances));
        unit_deinit(&members[i]);
    }
    ASSERT_ROW_TEXT(row, &summary, row->expected);
}
END_TEST

UNIT_SUITE(rescue_plan)
{
    ADD_TABLE(tcase, test_the_plan_follows_from_images_and_device, units);
    tcase_add_test(tcase, test_the_output_of_a_device_link_is_refused);
    tcase_add_test(tcase, test_the_ptx_that_a_cubin_was_made_from_changes_nothing);
    ADD_TABLE(tcase, test_the_isa_suits_both_the_new_target_and_the_driver, isas);
    ADD_TABLE(tcase, test_a_file_keeps_one_virtual_architecture, files);
}
