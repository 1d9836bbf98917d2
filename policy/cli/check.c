#include "policy/cli/check.h"

#include "base/cli/alloc.h"
#include "policy/cli/optional_libraries.h"

#include <fnmatch.h>

static void add_missing_library(struct check_row *row, const struct judged_file *judged)
{
    row->missing = judged->missing;
    /* A fault of the device code stays the row's cause, and the library is mentioned beside it. */
    if (row->diagnosis.cause != CAUSE_NONE)
        return;
    row->verdict.kind = VERDICT_FAIL;
    row->diagnosis.missing = judged->missing;
    row->diagnosis.on_disk = judged->on_disk;
    diagnosis_conclude_installation(&row->diagnosis);
}

static void fill_row(const struct check *check, const struct input_file *file, size_t device,
                     struct check_row *row)
{
    *row = (struct check_row){.file = file, .device = &check->devices[device]};
    const struct judged_file *judged = file->result;
    struct unit *unit = NULL;
    if (file->error == INPUT_DAMAGED) {
        row->verdict.kind = VERDICT_DAMAGED;
        row->damaged_unit = (struct unit){.form = UNIT_FOREIGN, .damage = file->why};
        unit = &row->damaged_unit;
    } else if (file->error) {
        row->verdict.kind = VERDICT_UNREADABLE;
    } else if (judged) {
        row->verdict = judged->verdicts[device];
        if (judged->forecasts && judged->forecasts[device].kernels)
            row->forecast = &judged->forecasts[device];
        unit = row->verdict.deciding_unit ? &row->verdict.deciding_unit->unit : NULL;
    }
    row->diagnosis = (struct diagnosis){
        .device = row->device, .file = file->path, .package = file->package, .unit = unit};
    /* Remedies may offer the other GPUs only if they are in one machine, and not merely named. */
    if (row->device->index >= 0) {
        row->diagnosis.devices = check->devices;
        row->diagnosis.device_count = check->device_count;
    }
    if (verdict_fails(row->verdict.kind) || row->verdict.kind == VERDICT_DAMAGED) {
        diagnosis_conclude(&row->diagnosis, unit);
        row->diagnosis.host = row->verdict.kind == VERDICT_PARTIAL ? HOST_FITS : HOST_NOTHING_FITS;
    }
    if (judged && judged->missing)
        add_missing_library(row, judged);
}

/* A glob may match the package, the whole path, or any run of the path's parts. */
static bool matches(const char *glob, const struct input_file *file)
{
    if (file->package &&
        (package_is(file->package, glob) || !fnmatch(glob, file->package->name, 0)))
        return true;
    for (const char *at = file->path; at; at = strpbrk(at, "/!"), at += !!at) {
        if (fnmatch(glob, at, FNM_LEADING_DIR) == 0)
            return true;
    }
    return false;
}

/*
 * Whether the row's input has a file that matches `glob` and passes on this GPU. With no glob, it
 * asks for any file that is not an optional library.
 */
static bool has_sibling(const struct check *check, const struct check_row *row, const char *glob)
{
    for (const struct check_row *other = check->rows; other < check->rows + check->row_count;
         other++) {
        enum verdict_kind kind = other->verdict.kind;
        if (other->device != row->device || other->file->input != row->file->input ||
            kind == VERDICT_NO_CODE)
            continue;
        const char *name = input_file_name(other->file);
        if (glob ? kind <= VERDICT_SPECIALISED && fnmatch(glob, name, 0) == 0
                 : !optional_library_of(name))
            return true;
    }
    return false;
}

static const char *warning_reason_of(const struct check *check, const struct check_row *row)
{
    for (size_t i = 0; i < check->ignored_count; i++) {
        if (matches(check->ignored[i], row->file))
            return "--ignore names it";
    }
    const struct optional_library *optional = optional_library_of(input_file_name(row->file));
    if (!optional || row->file->origin == INPUT_NAMED ||
        (row->verdict.kind >= VERDICT_UNREADABLE && optional->kind != OPTIONAL_DRIVER))
        return NULL;
    if (optional->kind == OPTIONAL_ALTERNATIVE)
        return has_sibling(check, row, optional->pattern) ? optional->reason : NULL;
    /* A library is not optional in its own wheel, since that is what the user asked about. */
    bool alone = row->file->origin == INPUT_IN_PACKAGE && !has_sibling(check, row, NULL);
    return alone ? NULL : optional->reason;
}

static void choose_answer(struct check *check)
{
    enum verdict_kind worst = VERDICT_NO_CODE;
    for (struct check_row *row = check->rows; row < check->rows + check->row_count; row++) {
        if (check_row_blocks(row))
            row->warning_reason = warning_reason_of(check, row);
        if (check_row_blocks(row) && row->verdict.kind > worst)
            worst = row->verdict.kind;
    }
    if (verdict_fails(worst))
        check->answer = CHECK_FAILS;
    else if (worst != VERDICT_NO_CODE || !check->found_code)
        check->answer = CHECK_CANNOT_TELL;
}

void check_conclude(struct check *check, const struct input_file *files)
{
    const struct input_file *file;
    size_t count;
    DL_COUNT(files, file, count);
    check->rows = or_exit(calloc(count * check->device_count + 1, sizeof *check->rows));
    DL_FOREACH(files, file) {
        for (size_t i = 0; i < check->device_count; i++)
            fill_row(check, file, i, &check->rows[check->row_count++]);
        check->found_code |= file->result != NULL;
    }
    choose_answer(check);
}

enum level check_row_level(const struct check_row *row)
{
    if (row->warning_reason)
        return LEVEL_WARNING;
    if (!check_row_blocks(row))
        return LEVEL_PASS;
    return verdict_fails(row->verdict.kind) ? LEVEL_FAILURE : LEVEL_UNKNOWN;
}
