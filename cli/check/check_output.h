/* The output of `kimg check`. Each format is one function over the same result. */
#pragma once

#include "cli/check/rules/check.h"
#include "cli/common/ci_report.h"

/* check_text.c defines this. */
void check_text(struct text *out, const struct check *check, bool colour);

/* check_json.c defines this. */
void check_json(struct text *out, const struct check *check);

/* check_ci.c defines this. The report has an entry for each file and GPU. */
void check_ci_report(const struct check *check, struct ci_report *ret);

/* forecast_output.c defines these. The first adds a paragraph for each row that has a forecast. */
void forecasts_text(struct text *out, const struct check *check);

/* Adds "rescue": {"kernels", "saved", "saved_if_allowed", "checked", "obstacles"} */
void json_put_forecast(struct text *out, const struct forecast *forecast);
