#include "cli/check/text/check_page.h"
#include "cli/input/project/project.h"
#include "report/image_text.h"
#include "report/kernel_name.h"

enum {
    NAMES_SHOWN = 3,
    KERNELS_SHOWN = 10,
};

const char *check_row_cell(const struct check_row *row)
{
    if (row->warning_reason)
        return "warning";
    switch (row->verdict.kind) {
    case VERDICT_NO_CODE:
        return "-";
    case VERDICT_OK:
        return row->verdict.needs_jit ? "ok (JIT)" : "ok";
    case VERDICT_SPECIALISED:
        return row->verdict.needs_jit ? "ok* (JIT)" : "ok*";
    case VERDICT_LIKELY_FAIL:
        return "likely fail";
    default:
        return verdict_name(row->verdict.kind);
    }
}

void check_kernel_rows(struct text *out, const char *label, const struct file_verdict *verdict,
                       size_t limit)
{
    AUTO(kernel_rows) rows = {out, .label = label};
    size_t told = 0;
    while (told < verdict->kernel_count && rows.shown < limit)
        kernel_rows_add(&rows, verdict->kernels[told++]);
    if (told < verdict->kernel_count)
        add_row(out, "", "and more");
}

void check_verdict_rows(struct text *out, const struct check_row *row)
{
    add_row_printf(out, "verdict", "%s: ", check_row_cell(row));
    check_row_remark(out, row);
    text_add(out, "\n");
    check_kernel_rows(out, "affected", &row->verdict, KERNELS_SHOWN);
}

static bool drivers_differ(const struct device *a, const struct device *b)
{
    return a->driver != b->driver || a->driver_branch != b->driver_branch;
}

bool check_drivers_differ(const struct check *check)
{
    bool differ = false;
    for (size_t i = 1; i < check->device_count; i++)
        differ |= drivers_differ(check->devices, &check->devices[i]);
    return differ;
}

struct gpu_marks check_gpu_marks(const struct check *check, const struct device *device)
{
    struct gpu_marks marks = {0};
    EACH_ITEM(const struct device, other, check->devices, check->device_count) {
        if (other == device || other->arch != device->arch)
            continue;
        marks.name |= strcmp(other->name, device->name) != 0;
        marks.driver |= drivers_differ(other, device);
        marks.index |= device->index >= 0 && strcmp(other->name, device->name) == 0;
    }
    return marks;
}

void check_driver_label(struct text *out, const struct device *device)
{
    if (device->driver_branch)
        text_printf(out, "driver %u", device->driver_branch);
    else if (device->driver)
        text_printf(out, "CUDA %s", version_label(device->driver).text);
    else
        text_add(out, "any driver");
}

void check_list_add(struct text *out, bool is_first, const char *item)
{
    const char *start = text_string(out), *end_of_line = memrchr(start, '\n', out->length);
    size_t column = out->length - (end_of_line ? (size_t)(end_of_line + 1 - start) : 0);
    if (!is_first && column + strlen(item) + strlen(", ,") > PAGE_WIDTH) {
        text_add(out, ",\n");
        begin_row(out, "");
    } else if (!is_first) {
        text_add(out, ", ");
    }
    text_add_safe(out, item);
}

void check_list_add_gpu(struct text *out, bool is_first, const struct check *check,
                        const struct device *device)
{
    struct gpu_marks marks = check_gpu_marks(check, device);
    AUTO(text) label = {0};
    if (marks.index)
        text_printf(&label, "GPU %d (sm_%u)", device->index, device->arch);
    else if (marks.name)
        describe_device(&label, device);
    else
        text_printf(&label, "sm_%u", device->arch);
    if (marks.driver) {
        text_add(&label, " with ");
        check_driver_label(&label, device);
    }
    check_list_add(out, is_first, text_string(&label));
}

void check_add_few(struct text *out, const struct words *names)
{
    for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
        text_printf_safe(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > NAMES_SHOWN)
        text_printf(out, " and %zu more", names->count - NAMES_SHOWN);
}

void describe_checked_device(struct text *out, const struct check *check,
                             const struct device *device)
{
    if (device->arch == FUTURE_ARCH) {
        text_add(out, "future GPUs");
        return;
    }
    describe_device(out, device);
    if (check_drivers_differ(check)) {
        text_add(out, " with ");
        check_driver_label(out, device);
    }
}

void describe_checked_file(struct text *out, const struct input_file *file)
{
    text_add_safe(out, file->path);
    if (file->input_kind != INPUT_IS_PATH && strcmp(file->path, file->input_name) != 0)
        text_printf_safe(out, " in %s", file->input_name);
}

const struct package_file *check_project_entry(const struct check *check,
                                               const struct check_row *row)
{
    const struct package *package = row->root_cause ? row->root_cause->package : row->file->package;
    if (!package || !check->packages)
        return NULL;
    const struct package_file *found =
        package_files_find(*check->packages, package->name, package->manager == MANAGER_CONDA);
    return found && *found->file ? found : NULL;
}
