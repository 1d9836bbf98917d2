/* Has the driver compile PTX only to hear its error messages. Nothing is loaded. */
#pragma once

#include "base/cursor.h"
#include "probe/machine/device.h"

/*
 * Returns the messages for the caller to free, "" if the PTX compiles, or NULL if the driver could
 * not be asked. A NUL must follow `ptx`. The thread's current context is the same afterwards.
 */
char *ptx_errors(struct cursor ptx, const struct device *device);
