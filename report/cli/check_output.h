/* The result of `kimg check`. Each format is one function over the same audit. */
#pragma once

#include "policy/cli/check.h"
#include "report/cli/ci_report.h"

struct audit_style {
    bool colour;
    bool by_file; /* a row for each file, and not for each package */
};

void audit_text(struct text *out, const struct audit *audit, struct audit_style style);
void audit_json(struct text *out, const struct audit *audit, struct audit_style style);

/* A line for each GPU that says whether it all runs there. */
void audit_answers(struct text *out, const struct audit *audit);

/* For the CI formats: an entry for each file and GPU. */
void audit_sheet(const struct audit *audit, struct sheet *ret);

/* What a row's verdict rests on, as one inert line without its end; nothing for a plain "ok". */
void audit_row_remark(struct text *out, const struct audit_row *row);

/* "GeForce RTX 3090 (sm_86)", or "sm_86". */
void words_device(struct text *out, const struct device *device);
