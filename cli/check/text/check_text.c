#include "cli/check/text/check_page.h"
#include "cli/input/input_options.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"
#include "report/installation_text.h"

static bool needs_note(const struct check_row *row)
{
    return row->warning_reason || row->verdict.kind == VERDICT_UNKNOWN;
}

/* Returns the first row of a file that needs a note, or NULL. `file` is its first row of all. */
static const struct check_row *noted_row(const struct check *check, const struct check_row *file)
{
    EACH_ITEM(const struct check_row, row, file, check->device_count) {
        if (needs_note(row))
            return row;
    }
    return NULL;
}

/* Each file is given by its first row. */
static bool have_same_warnings(const struct check *check, const struct check_row *a,
                               const struct check_row *b)
{
    for (size_t i = 0; i < check->device_count; i++) {
        bool same = a[i].warning_reason == b[i].warning_reason &&
                    a[i].diagnosis.cause == b[i].diagnosis.cause && a[i].warning_reason &&
                    !a[i].diagnosis.compiler;
        if (!same && (needs_note(&a[i]) || needs_note(&b[i])))
            return false;
    }
    return check_rows_share_package(a, b) ||
           (a->file->input == b->file->input && row_blames_machine(noted_row(check, a)));
}

static void add_note(struct text *out, const struct check *check, const struct check_row *file,
                     const struct check_row *first)
{
    const struct diagnosis *d = &first->diagnosis;
    bool has_none = first->verdict.kind == VERDICT_FAIL && cause_is_arch(d->cause);
    text_add(out, first->warning_reason ? "warning: " : "unknown: ");
    if (row_blames_machine(first))
        text_add_safe(out, file->file->input_name);
    else
        add_file_and_image(out, file->file);
    if (d->package && first->warning_reason && !row_blames_machine(first)) {
        text_add(out, ", from ");
        describe_package(out, d->package);
        text_add(out, ",");
    }
    AUTO(text) gpus = {0};
    for (const struct check_row *row = first; row < file + check->device_count; row++) {
        if (needs_note(row))
            check_list_add_gpu(&gpus, row == first, check, row->device);
    }
    text_add(out, has_none ? " has no code for " : " may not run on ");
    text_printf(out, "%s; ", text_string(&gpus));
    if (first->warning_reason)
        text_add(out, first->warning_reason);
    else
        check_row_remark(out, first);
    text_add(out, "\n");
    if (d->cause == CAUSE_NONE)
        return;
    begin_row(out, "cause");
    text_printf(out, "[%s] ", cause_name(d->cause));
    diagnosis_summary(out, d);
    text_add(out, "\n");
    check_kernel_rows(out, "affected", &first->verdict, 2);
    diagnosis_first_remedy(out, d);
}

/* A warning is pointless if its package has to be replaced anyway. */
static bool is_moot(const struct check *check, const struct check_row *file)
{
    EACH_ITEM(const struct check_row, row, file, check->device_count) {
        if (needs_note(row) && !(row->warning_reason && row->is_replaced))
            return false;
    }
    return true;
}

/* A package's files follow each other, and one note stands for a run of equal warnings. */
static void add_notes(struct text *out, const struct check *check)
{
    const struct check_row *told = NULL;
    size_t repeats = 0, left_out = 0;
    for (size_t i = 0; i < check->whole->count; i++) {
        const struct check_row *file = check->whole->files[i];
        const struct check_row *row = noted_row(check, file);
        if (row && is_moot(check, file)) {
            left_out++;
        } else if (row && told && have_same_warnings(check, file, told)) {
            add_row(out, repeats++ ? "" : "also", row_blames_machine(row) ? NULL : row->file->path);
        } else if (row) {
            add_note(out, check, file, row);
            told = file;
            repeats = 0;
        }
    }
    if (left_out)
        text_add(out,
                 "Warnings about packages that fail anyway are left out: --files shows them.\n");
}

void check_text(struct text *out, const struct check *check, bool colour)
{
    /* Otherwise a message has said that the only input has no device code. */
    bool has_table = check->whole->count || HASH_COUNT(check->whole->parts) > 1;
    for (const struct root_cause *cause = check->root_causes; cause; cause = cause->hh.next) {
        root_cause_text(out, check, cause, colour);
        text_add(out, "\n");
    }
    if (has_table && !check->gates.without_devices) {
        check_table(out, check, colour);
        add_notes(out, check);
    }
    if (gates_are_on(&check->gates)) {
        forecasts_text(out, check);
        gates_text(out, check, colour);
        gates_answers(out, check);
        root_causes_advice(out, check);
    } else if (has_table) {
        check_answers(out, check);
        root_causes_advice(out, check);
        forecasts_text(out, check);
    }
}
