/* Kernel symbols as people wrote them. A symbol that does not demangle is used as it is. */
#pragma once

#include "base/text.h"

/* The whole name, unescaped. */
void kernel_name(struct text *out, const char *symbol);

/* Escaped for the terminal, with inner template arguments left out until it fits a line or two. */
void kernel_name_brief(struct text *out, const char *symbol);
