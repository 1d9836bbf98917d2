/* Diagnoses a call that failed because of how the driver is installed, whatever the images are. */
#pragma once

#include "shim/api/entries.h"

/* `call` is an outermost call, and `code` is of the class ERROR_OF_INSTALLATION. */
void installation_call_failed(const struct call *call, int code);
