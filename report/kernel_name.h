/* Demangles the names of kernels. A symbol that does not demangle is used as it is. */
#pragma once

#include "base/text.h"

/* Adds the whole name, unescaped. */
void kernel_name(struct text *out, const char *symbol);

/* Adds the name escaped for a terminal, without inner template arguments if it is long. */
void kernel_name_brief(struct text *out, const char *symbol);
