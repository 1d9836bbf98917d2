/*
 * This module examines the files in wheels, conda packages, container images and other archives. It
 * never creates a file under a member's name, so hostile paths are harmless.
 */
#pragma once

#include "probe/cli/input/input_file.h"

/*
 * Returns a list of the members that have device code or an error. If the archive itself is
 * damaged, `archive` gets the error and the list has the members before the damage. `advance`,
 * which may be NULL, is told how many more bytes were read.
 */
struct input_file *archive_examine(struct input_file *archive, const struct source *source,
                                   const struct file_visitor *visitor,
                                   void (*advance)(void *context, uint64_t bytes), void *context);
