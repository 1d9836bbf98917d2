/* Whether a loaded executable or library has any code for a GPU, judged from its file on disk. */
#pragma once

#include "policy/diagnosis/action.h"
#include "policy/rescue/plan.h"
#include "probe/machine/device.h"
#include "shim/track/capture.h"

/*
 * `file` comes from object_path. Units without kernels do not count: nvcc's link step adds one for
 * its default architecture. `everywhere` also searches outside the fat binary sections, which reads
 * the whole file if nothing fits. Answers are remembered. Needs LOCK_SLOW.
 */
enum host_fit host_file_fit(const char *file, const struct device *device, bool everywhere);

/* Of the units that the file registers; NULL if it cannot be read. Needs LOCK_SLOW. */
const struct arch_counts *host_file_arch_counts(const char *file, const struct device *device);

/*
 * True if the file registers kernels and none of them fits any of the devices; `ret` is then one
 * such unit. Unpacks nothing in a file that looks healthy.
 */
bool host_file_misfit(const char *file, const struct device *devices, size_t count,
                      struct capture *ret);
