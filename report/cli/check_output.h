/* The result of `kimg check`. Each format is one function over the same audit. */
#pragma once

#include "policy/cli/check.h"
#include "report/cli/ci_report.h"

struct check_style {
    bool colour;
    bool by_file; /* a row for each file, and not for each package */
};

void check_text(struct text *out, const struct check *check, struct check_style style);
void check_json(struct text *out, const struct check *check, struct check_style style);

/* A line for each GPU that says whether it all runs there. */
void check_answers(struct text *out, const struct check *check);

/* For the CI formats: an entry for each file and GPU. */
void check_sheet(const struct check *check, struct ci_report *ret);

/* What a row's verdict rests on, as one inert line without its end; nothing for a plain "ok". */
void check_row_remark(struct text *out, const struct check_row *row);

/* "GeForce RTX 3090 (sm_86)", or "sm_86". */
void describe_device(struct text *out, const struct device *device);
