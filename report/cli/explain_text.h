/* Each cause at length, for `kimg explain`. */
#pragma once

#include "policy/tables/causes.h"

/* The title is part of a line; the others are whole lines. */
struct explanation {
    const char *title, *meaning, *helps, *futile;
};

/* Not for CAUSE_NONE. */
const struct explanation *explanation_of(enum cause cause);
