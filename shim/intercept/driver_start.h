/* What the wrapper of cuInit does before the real call, and after it has succeeded. */
#pragma once

#include "shim/api/entries.h"

void driver_will_start(const struct call *call);
void driver_started(const struct call *call);
