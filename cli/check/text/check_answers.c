#include "cli/check/text/check_page.h"
#include "cli/common/level.h"
#include "report/image_text.h"

#define GPUS_TOLD_SINGLY 8
#define UNLESS_WARNED ", unless it uses a file with a warning"

/* Each image or environment runs or fails by itself, so the answer says which of them fail. */
static void add_failing_inputs(struct text *out, const struct check *check, size_t device)
{
    AUTO(words) names = {0};
    bool has_machines = false;
    for (const struct file_group *input = check->inputs; input; input = input->next) {
        has_machines |= input->first->input_kind != INPUT_IS_PATH;
        if (file_group_tally(input, device).level == LEVEL_FAILURE)
            words_add(&names, "%s", input->first->input_name);
    }
    if (!has_machines || !check->inputs->next)
        return;
    text_add(out, " (in ");
    check_add_few(out, &names);
    text_add(out, ")");
}

static void add_answer(struct text *out, const struct check *check, size_t device)
{
    const struct device *gpu = &check->devices[device];
    struct check_tally tally = file_group_tally(check->whole, device);
    size_t failing = tally.levels[LEVEL_FAILURE];
    struct gpu_marks marks = check_gpu_marks(check, gpu);
    text_add(out, level_answer(tally.level));
    if (marks.index)
        text_printf(out, "GPU %d, ", gpu->index);
    describe_device(out, gpu);
    if (marks.driver && (gpu->driver_branch || !gpu->driver)) {
        text_add(out, " with ");
        check_driver_label(out, gpu);
    } else if (gpu->driver) {
        text_printf(out, " with a driver for CUDA %s", version_label(gpu->driver).text);
    }
    text_add(out, tally.level == LEVEL_WARNING ? UNLESS_WARNED : "");
    text_printf(out, ": %zu of %zu %s", tally.levels[LEVEL_PASS], tally.files,
                tally.files == 1 ? "file passes" : "files pass");
    if (failing) {
        text_printf(out, ", %zu %s", failing, failing == 1 ? "fails" : "fail");
        add_failing_inputs(out, check, device);
    }
    if (tally.levels[LEVEL_UNKNOWN])
        text_printf(out, ", %zu could not be judged", tally.levels[LEVEL_UNKNOWN]);
    if (tally.levels[LEVEL_WARNING])
        text_printf(out, ", %zu with a warning", tally.levels[LEVEL_WARNING]);
    text_add(out, "\n");
}

static void add_shared_answer(struct text *out, const struct check *check, enum level answer)
{
    size_t count = 0;
    for (size_t i = 0; i < check->device_count; i++) {
        if (file_group_tally(check->whole, i).level != answer)
            continue;
        text_add(out, count ? "" : level_answer(answer));
        check_list_add_gpu(out, !count++, check, &check->devices[i]);
    }
    if (count)
        text_add(out, answer == LEVEL_WARNING ? UNLESS_WARNED "\n" : "\n");
}

static void add_unconsidered_drivers(struct text *out, const struct check *check)
{
    size_t count = 0, shown = 0;
    for (size_t i = 0; i < check->device_count; i++)
        count += !check->devices[i].driver;
    if (count == check->device_count) {
        text_add(out, DRIVER_NOT_CONSIDERED);
    } else if (count) {
        text_add(out, "The driver's version was not considered for ");
        for (size_t i = 0; i < check->device_count; i++) {
            if (!check->devices[i].driver)
                check_list_add_gpu(out, !shown++, check, &check->devices[i]);
        }
        text_add(out, ".\n");
    }
}

void check_answers(struct text *out, const struct check *check)
{
    if (check->device_count <= GPUS_TOLD_SINGLY) {
        for (size_t i = 0; i < check->device_count; i++)
            add_answer(out, check, i);
    } else {
        for (int level = LEVEL_FAILURE; level >= LEVEL_PASS; level--)
            add_shared_answer(out, check, level);
    }
    add_unconsidered_drivers(out, check);
    if (check->quick)
        text_add(out, "With --quick, damage was not looked for.\n");
}
