/* What the wrappers do when an image is loaded or linked. */
#pragma once

#include "shim/track/load_call.h"

/* These go around the real call. load_end returns true if the call is to be made again. */
void load_begin(struct load *load);
bool load_end(struct load *load, int code);

/* Only the call and its options are set in `options`. */
void link_created(const void *link, const struct load *options);
