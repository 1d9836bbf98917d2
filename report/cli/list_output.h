/* The result of `kimg list`, one file at a time. Each finding's result is a listing or NULL. */
#pragma once

#include "base/text.h"
#include "probe/cli/input/listing.h"

void listing_text(struct text *out, const struct input_file *file);

/* One element of "files". */
void listing_json(struct text *out, const struct input_file *file, bool with_kernels);
