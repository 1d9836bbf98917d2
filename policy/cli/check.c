#include "policy/cli/check.h"

#include "base/cli/alloc.h"
#include "policy/cli/optional_libraries.h"
#include "policy/tables/build_flags.h"
#include "probe/cli/program.h"

#include <fnmatch.h>

struct judged {
    struct file_units contents;
    struct forecast *forecasts; /* one per device, or NULL */
    struct file_verdict verdicts[];
};

static void discard(void *context, void *result)
{
    const struct check_request *request = context;
    struct judged *judged = result;
    for (size_t i = 0; i < request->device_count; i++)
        file_verdict_deinit(&judged->verdicts[i]);
    for (size_t i = 0; judged->forecasts && i < request->device_count; i++)
        forecast_deinit(&judged->forecasts[i]);
    free(judged->forecasts);
    file_units_deinit(&judged->contents);
    free(judged);
}

static void add_forecasts(const struct check_request *request, const struct source *file,
                          struct judged *judged)
{
    judged->forecasts = or_exit(calloc(request->device_count, sizeof *judged->forecasts));
    for (size_t i = 0; i < request->device_count; i++) {
        if (request->forecasters[i].ptx_only || verdict_fails(judged->verdicts[i].kind))
            forecast_init(file, &request->forecasters[i], &judged->forecasts[i]);
    }
}

static void examine(void *context, struct input_file *input_file, const struct source *file)
{
    const struct check_request *request = context;
    struct judged *judged =
        or_exit(calloc(1, sizeof *judged + request->device_count * sizeof *judged->verdicts));
    file_units_init(file, &judged->contents);
    bool has_code = false;
    for (size_t i = 0; i < request->device_count; i++) {
        file_verdict_init(&judged->contents, &request->devices[i], &judged->verdicts[i]);
        has_code |= judged->verdicts[i].kind != VERDICT_NO_CODE;
    }
    input_file_note_read(input_file, judged->contents.result, judged->contents.why);
    if (has_code && !input_file->error) {
        if (request->forecasters)
            add_forecasts(request, file, judged);
        file_units_detach(&judged->contents);
        input_file->result = judged;
    } else {
        discard(context, judged);
    }
}

static void fill_row(const struct check_request *request, const struct input_file *file,
                     size_t device, struct check_row *row)
{
    *row = (struct check_row){.file = file, .device = &request->devices[device]};
    const struct judged *judged = file->result;
    struct unit *unit = NULL;
    if (file->error == INPUT_DAMAGED) {
        row->verdict.kind = VERDICT_DAMAGED;
        row->wreck = (struct unit){.form = UNIT_FOREIGN, .damage = file->why};
        unit = &row->wreck;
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
    /* GPUs that were only named are no mixed host. */
    if (row->device->index >= 0) {
        row->diagnosis.devices = request->devices;
        row->diagnosis.device_count = request->device_count;
    }
    if (!verdict_fails(row->verdict.kind) && row->verdict.kind != VERDICT_DAMAGED)
        return;
    row->diagnosis.host = row->verdict.kind == VERDICT_PARTIAL ? HOST_FITS : HOST_NOTHING_FITS;
    diagnosis_conclude(&row->diagnosis, unit);
    if (file->origin <= INPUT_IN_FOLDER)
        evidence_gather(&row->evidence, &row->diagnosis, NULL);
}

static bool is_toolkit_library(const char *name)
{
    return cuda_library_is_essential(name) && !string_starts(name, "libcuda.");
}

/* The shim cannot tell of this: the loader gives up before the program starts. */
static char *find_absent_library(const struct check_request *request, const struct input_file *file)
{
    if (file->origin != INPUT_NAMED || file->input >= request->started_count || !file->result)
        return NULL;
    return program_missing_library(file->path, is_toolkit_library);
}

static void add_absent_library(struct check_row *row, const char *name)
{
    row->absent = NEW_OR_EXIT(struct absent_library);
    row->absent->name = or_exit(strdup(name));
    if (row->diagnosis.cause != CAUSE_NONE)
        return;
    library_versions_init(name, (const char *[]){row->file->path, NULL}, &row->absent->on_disk);
    row->verdict.kind = VERDICT_FAIL;
    row->diagnosis.missing = row->absent->name;
    row->diagnosis.on_disk = &row->absent->on_disk;
    diagnosis_conclude_installation(&row->diagnosis);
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

/* Whether the same input has another file for this GPU; if `glob` is given, one that passes. */
static bool has_company(const struct check *check, const struct check_row *row, const char *glob)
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

static const char *excuse_of(const struct check *check, const struct check_row *row)
{
    for (size_t i = 0; i < check->request.ignored_count; i++) {
        if (matches(check->request.ignored[i], row->file))
            return "--ignore names it";
    }
    const struct optional_library *optional = optional_library_of(input_file_name(row->file));
    if (!optional || row->file->origin == INPUT_NAMED ||
        (row->verdict.kind >= VERDICT_UNREADABLE && optional->kind != OPTIONAL_DRIVER))
        return NULL;
    if (optional->kind == OPTIONAL_ALTERNATIVE)
        return has_company(check, row, optional->pattern) ? optional->reason : NULL;
    /* Whoever asks about cuSPARSELt's own wheel is asking about cuSPARSELt. */
    bool alone = row->file->origin == INPUT_IN_PACKAGE && !has_company(check, row, NULL);
    return alone ? NULL : optional->reason;
}

static void answer(struct check *check)
{
    enum verdict_kind worst = VERDICT_NO_CODE;
    for (struct check_row *row = check->rows; row < check->rows + check->row_count; row++) {
        if (check_row_blocks(row))
            row->warning_reason = excuse_of(check, row);
        if (check_row_blocks(row) && row->verdict.kind > worst)
            worst = row->verdict.kind;
    }
    if (verdict_fails(worst))
        check->answer = CHECK_FAILS;
    else if (worst != VERDICT_NO_CODE || !check->found_code)
        check->answer = CHECK_CANNOT_TELL;
}

void check_init(const struct check_request *request, struct check *ret)
{
    *ret = (struct check){.request = *request};
    ret->visitor = (struct file_visitor){examine, discard, request->advance, &ret->request};
    input_scan_init(request->paths, request->path_count, &ret->visitor, &ret->scan);
    const struct input_file *file;
    size_t files;
    DL_COUNT(ret->scan.files, file, files);
    ret->rows = or_exit(calloc(files * request->device_count + 1, sizeof *ret->rows));
    DL_FOREACH(ret->scan.files, file) {
        char *absent = find_absent_library(request, file);
        for (size_t i = 0; i < request->device_count; i++) {
            struct check_row *row = &ret->rows[ret->row_count++];
            fill_row(request, file, i, row);
            if (absent)
                add_absent_library(row, absent);
        }
        free(absent);
        ret->found_code |= file->result != NULL;
    }
    answer(ret);
}

void check_deinit(struct check *check)
{
    for (struct check_row *row = check->rows; row < check->rows + check->row_count; row++) {
        evidence_deinit(&row->evidence);
        if (row->absent) {
            library_versions_deinit(&row->absent->on_disk);
            free(row->absent->name);
        }
        free(row->absent);
    }
    free(check->rows);
    input_scan_deinit(&check->scan);
}
