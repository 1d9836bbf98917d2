/* The compilers that a rescue can ask: the driver's own, and a ptxas on the machine. */
#pragma once

#include "policy/rescue/compile.h"

/* For `device`, which it borrows. The thread's current context is the same after every call. */
struct compiler compiler_for(const struct device *device);

/* What the driver's compiler says about a PTX image, or NULL. The caller frees it. */
char *compiler_log_of(const struct unit *unit, const struct image *image,
                      const struct device *device);
