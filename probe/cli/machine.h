/* Runs the driver. */
#pragma once

#include "probe/machine/driver.h"

/* Loads libcuda and calls cuInit, so it is for the CLI and never for the shim. */
void machine_init(struct machine *ret);
void machine_deinit(struct machine *machine);
