/* The duties that come with a rescue, at the moment that one of its kernels is used. */
#pragma once

#include "shim/api/entries.h"

/* Stops the process with a diagnosis if the kernel did not survive its unit's rescue. */
void guard_launch(const struct call *call, const void *kernel);

/*
 * Puts back the virtual architecture that a retargeted kernel was compiled for. `device` is the
 * ordinal that the call named, or -1. Returns the call's status: an error if the shim is too short
 * of memory to tell, since a wrong answer would give wrong results.
 */
int guard_ptx_version(const struct call *call, const void *kernel, int device, int *ptx_version);
