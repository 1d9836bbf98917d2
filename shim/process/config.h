/* The settings of this process, which are read once, when it first does something with CUDA. */
#pragma once

#include "probe/machine/settings.h"

/* The first call warns of any invalid value. */
const struct settings *settings(void);

/* Under KIMG_DEBUG, says that a call was wrapped or, if `code` is not 0, that it failed. */
void debug_call(const char *call, int code);
