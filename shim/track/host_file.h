/* Judges loaded executables and libraries from their files on disk, and remembers the answers. */
#pragma once

#include "policy/fit/host_fit.h"
#include "shim/track/capture.h"

/* Returns the capture's host file, as policy/ wants it. `capture` may be NULL. */
struct host_file host_file_of(const struct capture *capture);

/* Applies host_find_misfit to a path from object_path. On true, the caller deinits `ret`. */
bool host_file_misfit(const char *file, const struct device *devices, size_t count,
                      struct capture *ret);
