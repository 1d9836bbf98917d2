#include "cli/check/rules/check.h"

#include "cli/check/rules/machine_faults.h"
#include "cli/check/rules/root_causes.h"
#include "cli/check/rules/warnings.h"
#include "cli/common/alloc.h"

static struct diagnosis first_diagnosis(const struct check *check, const struct check_row *row)
{
    const struct input_file *file = row->file;
    return (struct diagnosis){
        .device = file->input_kind == INPUT_IS_IMAGE ? &row->container.device : row->device,
        .devices = check->devices,
        .device_count = check->device_count,
        .gpus_are_named = row->device->index < 0,
        .file = file->path,
        .package = file->package,
        .container_image = file->origin == INPUT_IN_CONTAINER ? file->input_name : NULL,
        .in_apptainer = file->in_apptainer,
        .environment = file->input_kind == INPUT_IS_ENVIRONMENT ? file->input_name : NULL,
        .project = check->project,
        .project_options = check->project_options,
        .is_windows = summary_of(file)->facts.is_windows,
        /* A package's file has no error only if its checksum holds. */
        .is_as_published = file->error ? file->is_as_published : file->origin == INPUT_IN_PACKAGE,
    };
}

static void fill_row(const struct check *check, struct check_row *row)
{
    const struct input_file *file = row->file;
    const struct file_summary *summary = summary_of(file);
    const struct forecast *forecasts = summary->forecasts;
    size_t device = (size_t)(row->device - check->devices);
    struct unit *unit = NULL;
    row->diagnosis = row->machine_fault = first_diagnosis(check, row);
    if (file->error == INPUT_DAMAGED) {
        row->verdict.kind = VERDICT_DAMAGED;
        row->damaged_unit = (struct unit){.form = UNIT_FOREIGN, .damage = file->why};
        unit = &row->damaged_unit;
    } else if (file->error) {
        row->verdict.kind = VERDICT_UNREADABLE;
    } else {
        row->verdict = verdict_of(&summary->code, row->diagnosis.device);
        verdict_name_kernels(&row->verdict, &summary->code, row->diagnosis.device);
        row->forecast = forecasts && forecasts[device].kernels ? &forecasts[device] : NULL;
        unit = row->verdict.deciding ? &row->verdict.deciding->unit : NULL;
    }
    row->has_code = row->verdict.kind != VERDICT_NO_CODE;
    row->diagnosis.unit = unit;
    if (verdict_fails(row->verdict.kind) || row->verdict.kind == VERDICT_DAMAGED) {
        diagnosis_conclude(&row->diagnosis, unit);
        row->diagnosis.group = row->verdict.deciding;
        row->diagnosis.host = host_fit_of_verdict(&row->verdict);
    }
}

void check_add_rows(struct check *check, const struct input_file *files)
{
    const struct input_file *file;
    size_t count;
    DL_COUNT(files, file, count);
    check->rows = or_exit(calloc(count * check->device_count + 1, sizeof *check->rows));
    DL_FOREACH(files, file) {
        bool is_first = file == files || file->prev->input != file->input;
        EACH_ITEM(const struct device, device, check->devices, check->device_count) {
            struct check_row *row = &check->rows[check->row_count++];
            *row = (struct check_row){.file = file, .device = device};
            if (file->input_kind == INPUT_IS_IMAGE)
                row->container = is_first ? container_fit_of(file, device)
                                          : (row - check->device_count)->container;
            fill_row(check, row);
            check->found_code |= row->has_code && file->result;
        }
    }
}

/* A fault of the device code stays the row's cause, unless the file cannot even be loaded. */
static void adopt_machine_fault(struct check_row *row)
{
    enum cause cause = row->machine_fault.cause;
    bool comes_first = row->diagnosis.cause == CAUSE_NONE ||
                       (cause == CAUSE_WRONG_PROCESSOR && verdict_fails(row->verdict.kind));
    if (cause == CAUSE_NONE || !comes_first)
        return;
    row->diagnosis = row->machine_fault;
    row->warning_reason = row->machine_warning;
    row->verdict.kind =
        row->diagnosis.compiler && row->machine_warning ? VERDICT_LIKELY_FAIL : VERDICT_FAIL;
}

void check_conclude(struct check *check)
{
    needed_libraries_find(check);
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        machine_fault_find(check, row);
        if (!row->machine_warning)
            adopt_machine_fault(row);
    }
    check_add_warnings(check);
    /* What may be no fault at all comes last, so that it costs no other file its warning. */
    enum verdict_kind worst = VERDICT_NO_CODE;
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        if (row->machine_warning && !check_row_blocks(row))
            adopt_machine_fault(row);
        if (check_row_blocks(row) && row->verdict.kind > worst)
            worst = row->verdict.kind;
    }
    if (verdict_fails(worst))
        check->answer = CHECK_FAILS;
    else if (worst != VERDICT_NO_CODE || !check->found_code)
        check->answer = CHECK_CANNOT_TELL;
    file_groups_find(check);
    if (!check->gates.without_devices)
        root_causes_find(check);
}

void check_deinit(struct check *check)
{
    root_causes_free(check->root_causes);
    file_group_destroy(check->whole);
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        words_deinit(&row->missing);
        free((void *)row->verdict.kernels);
    }
    free(check->rows);
}
