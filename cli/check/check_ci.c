#include "cli/check/text/check_page.h"
#include "cli/input/project/project.h"
#include "report/diagnosis_text.h"
#include "report/rows.h"

static void add_details(struct text *out, const struct check_row *row, const struct text *subject)
{
    if (row->diagnosis.cause != CAUSE_NONE)
        diagnosis_text(out, &row->diagnosis, (struct text_style){.error = !row->warning_reason});
    else
        text_printf(out, "%s\n", text_string(subject));
    check_verdict_rows(out, row);
    add_row(out, "warning", row->warning_reason);
}

static void add_entry(struct ci_report *report, const struct check *check,
                      const struct check_row *row)
{
    const struct root_cause *root = row->root_cause;
    const struct diagnosis *diagnosis = &row->diagnosis;
    const char *cause = cause_name(diagnosis->cause), *verdict = verdict_name(row->verdict.kind);
    /* A source file that lost an architecture looks like a specialised unit, so those are shown. */
    enum level level =
        row->verdict.kind == VERDICT_SPECIALISED ? LEVEL_WARNING : check_row_level(row);
    struct ci_entry *entry = ci_report_add(report, level, cause ? cause : verdict);
    describe_checked_file(&entry->subject, row->file);
    text_add(&entry->subject, " on ");
    describe_checked_device(&entry->subject, check, row->device);
    if (level == LEVEL_PASS)
        return;
    if (cause)
        diagnosis_summary(&entry->summary, diagnosis);
    else
        check_row_remark(&entry->summary, row);
    const struct package_file *named = check_project_entry(check, row);
    text_add_safe(&entry->file, named ? named->file : "");
    entry->line = named ? named->line : 0;
    entry->is_covered = root && root->main != row;
    if (root && root->main == row)
        root_cause_text(&entry->details, check, root, false);
    else
        add_details(&entry->details, row, &entry->subject);
}

void check_ci_report(const struct check *check, struct ci_report *ret)
{
    *ret = (struct ci_report){.name = "kimg check"};
    for (size_t i = 0; i < check->row_count && !check->gates.without_devices; i++) {
        if (check->rows[i].verdict.kind != VERDICT_NO_CODE)
            add_entry(ret, check, &check->rows[i]);
    }
    gates_ci_entries(ret, check);
    if (ret->count) {
        gates_answers(&ret->conclusion, check);
        return;
    }
    /* A mistyped path must not look green. */
    struct ci_entry *entry = ci_report_add(ret, LEVEL_UNKNOWN, verdict_name(VERDICT_NO_CODE));
    text_add(&entry->subject, "the inputs");
    text_add(&entry->summary, "no CUDA device code was found");
    text_printf(&entry->details, "%s\n", text_string(&entry->summary));
    text_add(&ret->conclusion, "cannot tell\n");
}
