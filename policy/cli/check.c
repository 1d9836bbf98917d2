#include "policy/cli/check.h"

#include "base/cli/alloc.h"
#include "policy/cli/optional_libraries.h"
#include "policy/tables/build_flags.h"
#include "probe/cli/program.h"

#include <fnmatch.h>

struct judged {
    struct contents contents;
    struct forecast *forecasts; /* one per device, or NULL */
    struct verdict verdicts[];
};

static void discard(void *context, void *result)
{
    const struct audit_request *request = context;
    struct judged *judged = result;
    for (size_t i = 0; i < request->device_count; i++)
        verdict_deinit(&judged->verdicts[i]);
    for (size_t i = 0; judged->forecasts && i < request->device_count; i++)
        forecast_deinit(&judged->forecasts[i]);
    free(judged->forecasts);
    contents_deinit(&judged->contents);
    free(judged);
}

static void add_forecasts(const struct audit_request *request, const struct source *file,
                          struct judged *judged)
{
    judged->forecasts = must(calloc(request->device_count, sizeof *judged->forecasts));
    for (size_t i = 0; i < request->device_count; i++) {
        if (request->forecasters[i].ptx_only || verdict_fails(judged->verdicts[i].kind))
            forecast_init(file, &request->forecasters[i], &judged->forecasts[i]);
    }
}

static void examine(void *context, struct finding *finding, const struct source *file)
{
    const struct audit_request *request = context;
    struct judged *judged =
        must(calloc(1, sizeof *judged + request->device_count * sizeof *judged->verdicts));
    contents_init(file, &judged->contents);
    bool has_code = false;
    for (size_t i = 0; i < request->device_count; i++) {
        verdict_init(&judged->contents, &request->devices[i], &judged->verdicts[i]);
        has_code |= judged->verdicts[i].kind != VERDICT_NO_CODE;
    }
    finding_note_read(finding, judged->contents.result, judged->contents.why);
    if (has_code && !finding->trouble) {
        if (request->forecasters)
            add_forecasts(request, file, judged);
        contents_detach(&judged->contents);
        finding->result = judged;
    } else {
        discard(context, judged);
    }
}

static void fill_row(const struct audit_request *request, const struct finding *file, size_t device,
                     struct audit_row *row)
{
    *row = (struct audit_row){.file = file, .device = &request->devices[device]};
    const struct judged *judged = file->result;
    struct unit *unit = NULL;
    if (file->trouble == TROUBLE_DAMAGED) {
        row->verdict.kind = VERDICT_DAMAGED;
        row->wreck = (struct unit){.form = UNIT_FOREIGN, .damage = file->why};
        unit = &row->wreck;
    } else if (file->trouble) {
        row->verdict.kind = VERDICT_UNREADABLE;
    } else if (judged) {
        row->verdict = judged->verdicts[device];
        if (judged->forecasts && judged->forecasts[device].kernels)
            row->forecast = &judged->forecasts[device];
        unit = row->verdict.exhibit ? &row->verdict.exhibit->unit : NULL;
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
    if (file->origin <= ORIGIN_FOLDER)
        evidence_gather(&row->evidence, &row->diagnosis, NULL);
}

static bool is_toolkit_library(const char *name)
{
    return supplier_is_essential(name) && !string_starts(name, "libcuda.");
}

/* The shim cannot tell of this: the loader gives up before the program starts. */
static char *find_absent_library(const struct audit_request *request, const struct finding *file)
{
    if (file->origin != ORIGIN_NAMED || file->input >= request->started_count || !file->result)
        return NULL;
    return program_missing_library(file->path, is_toolkit_library);
}

static void add_absent_library(struct audit_row *row, const char *name)
{
    row->absent = MUST_NEW(struct absent_library);
    row->absent->name = must(strdup(name));
    if (row->diagnosis.cause != CAUSE_NONE)
        return;
    library_versions_init(name, (const char *[]){row->file->path, NULL}, &row->absent->on_disk);
    row->verdict.kind = VERDICT_FAIL;
    row->diagnosis.missing = row->absent->name;
    row->diagnosis.on_disk = &row->absent->on_disk;
    diagnosis_conclude_installation(&row->diagnosis);
}

/* A glob may match the package, the whole path, or any run of the path's parts. */
static bool matches(const char *glob, const struct finding *file)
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
static bool has_company(const struct audit *audit, const struct audit_row *row, const char *glob)
{
    for (const struct audit_row *other = audit->rows; other < audit->rows + audit->row_count;
         other++) {
        enum verdict_kind kind = other->verdict.kind;
        if (other->device != row->device || other->file->input != row->file->input ||
            kind == VERDICT_NO_CODE)
            continue;
        const char *name = finding_name(other->file);
        if (glob ? kind <= VERDICT_SPECIALISED && fnmatch(glob, name, 0) == 0 : !optional_of(name))
            return true;
    }
    return false;
}

static const char *excuse_of(const struct audit *audit, const struct audit_row *row)
{
    for (size_t i = 0; i < audit->request.ignored_count; i++) {
        if (matches(audit->request.ignored[i], row->file))
            return "--ignore names it";
    }
    const struct optional *optional = optional_of(finding_name(row->file));
    if (!optional || row->file->origin == ORIGIN_NAMED ||
        (row->verdict.kind >= VERDICT_UNREADABLE && optional->kind != OPTIONAL_DRIVER))
        return NULL;
    if (optional->kind == OPTIONAL_ALTERNATIVE)
        return has_company(audit, row, optional->pattern) ? optional->reason : NULL;
    /* Whoever asks about cuSPARSELt's own wheel is asking about cuSPARSELt. */
    bool alone = row->file->origin == ORIGIN_PACKAGE && !has_company(audit, row, NULL);
    return alone ? NULL : optional->reason;
}

static void answer(struct audit *audit)
{
    enum verdict_kind worst = VERDICT_NO_CODE;
    for (struct audit_row *row = audit->rows; row < audit->rows + audit->row_count; row++) {
        if (audit_row_blocks(row))
            row->excuse = excuse_of(audit, row);
        if (audit_row_blocks(row) && row->verdict.kind > worst)
            worst = row->verdict.kind;
    }
    if (verdict_fails(worst))
        audit->answer = AUDIT_FAILS;
    else if (worst != VERDICT_NO_CODE || !audit->found_code)
        audit->answer = AUDIT_CANNOT_TELL;
}

void audit_init(const struct audit_request *request, struct audit *ret)
{
    *ret = (struct audit){.request = *request};
    ret->examiner = (struct examiner){examine, discard, request->advance, &ret->request};
    survey_init(request->paths, request->path_count, &ret->examiner, &ret->survey);
    const struct finding *file;
    size_t files;
    DL_COUNT(ret->survey.findings, file, files);
    ret->rows = must(calloc(files * request->device_count + 1, sizeof *ret->rows));
    DL_FOREACH(ret->survey.findings, file) {
        char *absent = find_absent_library(request, file);
        for (size_t i = 0; i < request->device_count; i++) {
            struct audit_row *row = &ret->rows[ret->row_count++];
            fill_row(request, file, i, row);
            if (absent)
                add_absent_library(row, absent);
        }
        free(absent);
        ret->found_code |= file->result != NULL;
    }
    answer(ret);
}

void audit_deinit(struct audit *audit)
{
    for (struct audit_row *row = audit->rows; row < audit->rows + audit->row_count; row++) {
        evidence_deinit(&row->evidence);
        if (row->absent) {
            library_versions_deinit(&row->absent->on_disk);
            free(row->absent->name);
        }
        free(row->absent);
    }
    free(audit->rows);
    survey_deinit(&audit->survey);
}
