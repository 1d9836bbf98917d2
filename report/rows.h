/* The labelled rows that make up the body of a diagnosis. */
#pragma once

#include "base/text.h"

/* Starts a row. A label of "" continues the row above. */
void begin_row(struct text *out, const char *label);

/* Adds a row that is formatted as by text_printf_safe. The format ends in a line break. */
#define add_row_printf(out, label, ...) (begin_row(out, label), text_printf_safe(out, __VA_ARGS__))

/* Adds a whole row of someone else's text, or nothing if `value` is NULL. */
void add_row(struct text *out, const char *label, const char *value);

/* Adds a row for each of the first lines of `log`, which may be NULL. */
void add_log_rows(struct text *out, const char *label, const char *later_label, const char *log);
