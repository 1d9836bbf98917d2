/* The labelled rows that make up the body of a diagnosis. */
#pragma once

#include "base/text.h"

/* Starts a row. A label of "" continues the row above. */
void begin_row(struct text *out, const char *label);

/* Adds a whole row of someone else's text, or nothing if `value` is NULL. */
void add_row(struct text *out, const char *label, const char *value);

/* Adds a row for each of the first lines of `log`, which may be NULL. */
void add_log_rows(struct text *out, const char *label, const char *later_label, const char *log);
