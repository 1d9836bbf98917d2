/* The output of `kimg report`. */
#pragma once

#include "cli/common/ci_report.h"
#include "cli/report/rules/merge.h"

/* This serves every format but JSON. */
void merge_ci_report(const struct merge *merge, struct ci_report *ret);

void merge_json(struct text *out, const struct merge *merge);
