/* Rewrites a PTX text's header and the bodies of some functions. Every line keeps its number. */
#pragma once

#include "policy/rescue/ptx_outline.h"

enum cut {
    CUT_NONE,
    CUT_BODY,       /* The body becomes a trap, and the symbol still resolves. */
    CUT_PARAMETERS, /* The parameter list goes too, for a kernel that is rejected over it. */
};

struct ptx_edit {
    unsigned isa;
    struct arch target;
    const enum cut *cuts; /* one per function */
    const char *appendix; /* more text for the end, or NULL */
};

/* Returns false if memory ran out. A NUL follows the text in `ret`. */
bool ptx_edit(const struct ptx_outline *outline, const struct ptx_edit *edit, struct blob *ret);
