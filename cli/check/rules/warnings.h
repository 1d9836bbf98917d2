/*
 * Files cannot show which parts of a package a program calls. So a fault in a part that it may well
 * do without is a warning: it is shown with its remedy, and does not change the answer.
 * docs/cli.md states the rules.
 */
#pragma once

#include "cli/check/rules/check.h"

/* Gives those rows their `warning_reason`. Every row must have its verdict and its cause. */
void check_add_warnings(struct check *check);

/* Whether a glob of --ignore matches the file. */
bool check_ignores(const struct check *check, const struct input_file *file);

/*
 * Whether no other package requires the row's. What the user's own project requires is chosen too,
 * and so is every package where there is no metadata, as in an image or under conda.
 */
bool package_is_chosen(const struct check *check, const struct check_row *row);

/* Whether the file is a library that many programs never call. */
bool library_is_optional(const char *file_name);
