/*
 * This folder is where the program enters the shim. Each CUDA entry point has a wrapper, which
 * makes the real call and looks at its result. A linked call reaches an exported wrapper, which
 * finds the real function by its caller (routes.h). A look-up hands out a wrapper that is tied to
 * one real function, which its slot holds. The shim also stands in front of a few of the loader's
 * functions (dl_hooks.c), and corrects the bindings that the loader should not have given it
 * (new_objects.c).
 */
#pragma once

#include "shim/api/entries.h"

/* Returns a wrapper that calls `real`, or `real` itself if it is one already or no slot is free. */
void *wrapper_for(enum entry entry, void *real);
