/* The KIMG_ variables, read once, when the process first does something with CUDA. */
#pragma once

#include "policy/diagnosis/action.h"

struct settings {
    enum policy policy;
    int exit_code;
    bool record, debug;
    unsigned jit_allowances;
    const char *report_folder, *termination_log; /* absolute; or NULL */
};

const struct settings *settings(void);
