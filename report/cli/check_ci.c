#include "report/cli/check_output.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"

static enum grade grade_of(const struct audit_row *row)
{
    if (row->excuse)
        return GRADE_WARNING;
    if (!audit_row_blocks(row))
        return GRADE_PASS;
    return verdict_fails(row->verdict.kind) ? GRADE_FAILURE : GRADE_UNKNOWN;
}

static void add_row(struct sheet *sheet, const struct audit_row *row)
{
    const struct diagnosis *diagnosis = &row->diagnosis;
    const char *cause = cause_name(diagnosis->cause), *verdict = verdict_name(row->verdict.kind);
    struct sheet_entry *entry = sheet_add(sheet, grade_of(row), cause ? cause : verdict);
    text_add_safe(&entry->subject, row->file->path);
    text_add(&entry->subject, " on ");
    words_device(&entry->subject, row->device);
    if (entry->grade == GRADE_PASS)
        return;
    if (cause) {
        diagnosis_summary(&entry->summary, diagnosis);
        diagnosis_text(&entry->details, diagnosis, (struct text_style){.error = !row->excuse});
    } else {
        audit_row_remark(&entry->summary, row);
        text_printf(&entry->details, "%s\n", text_string(&entry->subject));
    }
    words_label(&entry->details, "verdict");
    text_printf(&entry->details, "%s: ", verdict);
    audit_row_remark(&entry->details, row);
    text_add(&entry->details, "\n");
    if (row->excuse) {
        words_label(&entry->details, "excused");
        text_printf(&entry->details, "%s\n", row->excuse);
    }
}

void audit_sheet(const struct audit *audit, struct sheet *ret)
{
    *ret = (struct sheet){.name = "kimg check"};
    for (size_t i = 0; i < audit->row_count; i++) {
        if (audit->rows[i].verdict.kind != VERDICT_NO_CODE)
            add_row(ret, &audit->rows[i]);
    }
    if (ret->count) {
        audit_answers(&ret->conclusion, audit);
        return;
    }
    /* A mistyped path must not look green. */
    struct sheet_entry *entry = sheet_add(ret, GRADE_UNKNOWN, verdict_name(VERDICT_NO_CODE));
    text_add(&entry->subject, "the inputs");
    text_add(&entry->summary, "no CUDA device code was found");
    text_printf(&entry->details, "%s\n", text_string(&entry->summary));
    text_add(&ret->conclusion, "cannot tell\n");
}
