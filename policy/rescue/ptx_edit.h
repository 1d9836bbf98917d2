/* Rewrites a PTX text's header and the bodies of some functions. Every line keeps its number. */
#pragma once

#include "probe/code/ptx_outline.h"

enum cut {
    CUT_NONE,
    CUT_BODY,       /* it traps; its symbol still resolves */
    CUT_PARAMETERS, /* the same for a kernel whose parameter list is itself the obstacle */
};

struct ptx_edit {
    unsigned isa;
    struct arch target;
    const enum cut *cuts; /* one per function */
    const char *appendix; /* more text for the end, or NULL */
};

/* False if memory ran out. `ret` is followed by a NUL. */
bool ptx_edit(const struct ptx_outline *outline, const struct ptx_edit *edit, struct blob *ret);
