/*
 * Faults of the installation: a driver that does not work, and CUDA libraries that did not load.
 * Programs try several names, and many work without a GPU, so a library is reported only at the
 * exit, and only if it never loaded. `enum need` says how loudly.
 */
#pragma once

#include "shim/api/entries.h"

/* Diagnoses an outermost call whose `code` is of the class ERROR_OF_INSTALLATION. */
void installation_call_failed(const struct call *call, int code);

/* This sees every message that dlerror returns, and takes no lock unless it is about CUDA. */
void missing_library_saw_dlerror(const char *message);

/* This takes no lock. */
void missing_library_saw_dlclose(void);
