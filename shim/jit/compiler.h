/* The compilers that a rescue can ask: the driver's own, and a ptxas on the machine. */
#pragma once

#include "policy/rescue/compile.h"

/* The result borrows `device`. Its functions leave the thread's current context as it was. */
struct compiler compiler_for(const struct device *device);
