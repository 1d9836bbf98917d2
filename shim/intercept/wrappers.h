/* The wrappers of CUDA's entry points. docs/architecture.md shows one of them expanded. */
#pragma once

#include "shim/api/entries.h"

/* Returns a wrapper that calls `real`, or `real` itself if it is one already or no slot is free. */
void *wrapper_for(enum entry entry, void *real);
