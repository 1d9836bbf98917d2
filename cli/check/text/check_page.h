/*
 * The text of `kimg check` has a diagnosis for each root cause, a table of verdicts, the warnings,
 * an answer for each GPU, and last the first remedy of each root cause. This header has the parts
 * that its files, and the other formats, share. They decide nothing: see cli/check/rules.
 */
#pragma once

#include "cli/check/check_output.h"
#include "cli/check/rules/gate/gates.h"
#include "cli/check/rules/root_causes.h"
#include "cli/common/words.h"

#define PAGE_WIDTH 100

/* root_cause_text.c defines these. The first adds the diagnosis, and all that shares it. */
void root_cause_text(struct text *out, const struct check *check, const struct root_cause *cause,
                     bool colour);
void root_causes_advice(struct text *out, const struct check *check);

/* check_table.c defines this. */
void check_table(struct text *out, const struct check *check, bool colour);

/* check_answers.c defines this. It adds the answer for each GPU, and what was not considered. */
void check_answers(struct text *out, const struct check *check);

/* check_remark.c defines this. It adds what a verdict rests on, or nothing for a plain "ok". */
void check_row_remark(struct text *out, const struct check_row *row);

/* check_words.c defines these. This returns a row's verdict as the table has it. */
const char *check_row_cell(const struct check_row *row);

/* Adds up to `limit` of the kernels that do not fit. */
void check_kernel_rows(struct text *out, const char *label, const struct file_verdict *verdict,
                       size_t limit);

/* Adds whole rows for a verdict, its reason and its kernels. */
void check_verdict_rows(struct text *out, const struct check_row *row);

/* The facts that tell a GPU from the others of its architecture in a check. */
struct gpu_marks {
    bool name, driver, index;
};

struct gpu_marks check_gpu_marks(const struct check *check, const struct device *device);
bool check_drivers_differ(const struct check *check);

/* Adds "driver 535", "CUDA 12.2" or "any driver". */
void check_driver_label(struct text *out, const struct device *device);

/* Adds an item to a list with commas. If the line would grow too long, it goes on below. */
void check_list_add(struct text *out, bool is_first, const char *item);

/* Does so for "sm_80", with all that tells it from the others: "A30 (sm_80) with driver 535". */
void check_list_add_gpu(struct text *out, bool is_first, const struct check *check,
                        const struct device *device);

/* Adds the first three names, and "and 2 more" for any others. */
void check_add_few(struct text *out, const struct words *names);

/* Adds the GPU's name and, if the check's GPUs have different drivers, its driver. */
void describe_checked_device(struct text *out, const struct check *check,
                             const struct device *device);

/* Adds the path, and the name of the image or environment that holds it. */
void describe_checked_file(struct text *out, const struct input_file *file);

/* Returns where the user's files name the package to replace, or else the row's own; or NULL. */
const struct package_file *check_project_entry(const struct check *check,
                                               const struct check_row *row);

/* gate_text.c defines these. The first adds a paragraph for each finding. */
void gates_text(struct text *out, const struct check *check, bool colour);

/* Adds the closing lines of any check. They do not say "runs" if only a gate stands against it. */
void gates_answers(struct text *out, const struct check *check);

/* Adds an entry for each finding, and for each gate that passes. */
void gates_ci_entries(struct ci_report *report, const struct check *check);

/* finding_text.c defines these. A gate is named as its option is, without the dashes. */
const char *gate_name(enum gate gate);
const char *finding_name(enum finding_kind kind);

/* These add a phrase with no line break. Only a failure has a remedy. */
void finding_summary(struct text *out, const struct finding *finding);
void finding_remedy(struct text *out, const struct finding *finding);
