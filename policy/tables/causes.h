/* A cause is the reason why a program's device code does not run. causes.def lists them all. */
#pragma once

#include "probe/machine/device.h"

enum cause {
    CAUSE_NONE,
#define CAUSE(id, ...) CAUSE_##id,
#include "policy/tables/causes.def"
    CAUSE_COUNT,
};

/* Returns NULL for CAUSE_NONE. */
const char *cause_name(enum cause cause);

/* Whether no image was built for the device's architecture. */
bool cause_is_arch(enum cause cause);

/* Whether the fault lies in how CUDA is installed, whatever the device code is. */
bool cause_is_installation(enum cause cause);

/* Whether programs are known to get this CUDA error code for this cause. */
bool cause_shows_as(enum cause cause, int code);

/* Returns the variable that brings about CAUSE_JIT_DISABLED or CAUSE_JIT_FORCED. */
const char *jit_variable(const struct device *device, enum cause cause);
