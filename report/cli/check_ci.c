#include "report/cli/check_output.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"

static enum level level_of(const struct check_row *row)
{
    if (row->warning_reason)
        return LEVEL_WARNING;
    if (!check_row_blocks(row))
        return LEVEL_PASS;
    return verdict_fails(row->verdict.kind) ? LEVEL_FAILURE : LEVEL_UNKNOWN;
}

static void add_row(struct ci_report *report, const struct check_row *row)
{
    const struct diagnosis *diagnosis = &row->diagnosis;
    const char *cause = cause_name(diagnosis->cause), *verdict = verdict_name(row->verdict.kind);
    struct ci_entry *entry = ci_report_add(report, level_of(row), cause ? cause : verdict);
    text_add_safe(&entry->subject, row->file->path);
    text_add(&entry->subject, " on ");
    describe_device(&entry->subject, row->device);
    if (entry->level == LEVEL_PASS)
        return;
    if (cause) {
        diagnosis_summary(&entry->summary, diagnosis);
        diagnosis_text(&entry->details, diagnosis,
                       (struct text_style){.error = !row->warning_reason});
    } else {
        check_row_remark(&entry->summary, row);
        text_printf(&entry->details, "%s\n", text_string(&entry->subject));
    }
    begin_row(&entry->details, "verdict");
    text_printf(&entry->details, "%s: ", verdict);
    check_row_remark(&entry->details, row);
    text_add(&entry->details, "\n");
    if (row->warning_reason) {
        begin_row(&entry->details, "excused");
        text_printf(&entry->details, "%s\n", row->warning_reason);
    }
}

void check_sheet(const struct check *check, struct ci_report *ret)
{
    *ret = (struct ci_report){.name = "kimg check"};
    for (size_t i = 0; i < check->row_count; i++) {
        if (check->rows[i].verdict.kind != VERDICT_NO_CODE)
            add_row(ret, &check->rows[i]);
    }
    if (ret->count) {
        check_answers(&ret->conclusion, check);
        return;
    }
    /* A mistyped path must not look green. */
    struct ci_entry *entry = ci_report_add(ret, LEVEL_UNKNOWN, verdict_name(VERDICT_NO_CODE));
    text_add(&entry->subject, "the inputs");
    text_add(&entry->summary, "no CUDA device code was found");
    text_printf(&entry->details, "%s\n", text_string(&entry->summary));
    text_add(&ret->conclusion, "cannot tell\n");
}
