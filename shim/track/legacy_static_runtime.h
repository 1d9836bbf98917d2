/*
 * A static runtime from before CUDA 12 exports nothing and loads code past the documented API, so
 * its launches can fail with no failing call in sight. It gives itself away by what it looks up in
 * the driver, and by calling cuInit.
 */
#pragma once

#include "probe/machine/device.h"
#include "shim/api/entries.h"
#include "shim/track/registry.h"

/* The code at `caller` looks up `name`, with dlsym or cuGetProcAddress. */
void hidden_loader_saw_lookup(const void *caller, const char *name);

/* Whether the caller is such a runtime, in a file where nothing fits; `ret` is one unit of it. */
bool hidden_loader_misfit(const struct call *call, const struct device *devices, size_t count,
                          struct capture *ret);

/*
 * A rescued unit of the caller's file that has this kernel; with no `symbol`, any that was
 * retargeted. Needs LOCK_STATE.
 */
const struct module *hidden_loader_module(const struct call *call, const char *symbol);

/* Enters a kernel that such a runtime looked up out of sight, by asking the driver for its name. */
void hidden_loader_identify(const struct call *call, const void *kernel);

/*
 * After cuInit, once per file. Under KIMG_POLICY=jit it rescues all that need it, by changing their
 * wrappers in place. Otherwise it warns if hidden_loader_misfit holds for all visible GPUs.
 */
void hidden_loader_check(const struct call *call);
