/* --device and --driver. Each function exits with STATUS_UNKNOWN if it cannot do its job. */
#pragma once

#include "cli/command.h"
#include "probe/cli/device_list.h"

#include <limits.h>

/* From "--driver any": apply no rule about drivers. */
#define DRIVER_ANY UINT_MAX

/* `value` names one or more GPUs, or a file that does. */
void devices_add(struct device_list *list, const struct command *command, const char *value);

/* The newest CUDA that a driver supports, from that version or from the driver's own. */
unsigned devices_parse_driver(const struct command *command, const char *value);

/* Takes what was not given (no devices; a `driver` of 0) from this machine. */
void devices_complete(struct device_list *list, unsigned driver, const struct command *command);
