/* Wheels, conda packages, container images and other archives. Nothing is unpacked by its name. */
#pragma once

#include "probe/cli/input/input_file.h"

/*
 * Returns the findings inside `source`. If the archive itself is at fault, `archive` gets the
 * trouble, and the findings are those before it. `advance` hears of the bytes that are read.
 */
struct input_file *archive_examine(struct input_file *archive, const struct source *source,
                                   const struct file_visitor *visitor,
                                   void (*advance)(void *context, uint64_t bytes), void *context);
