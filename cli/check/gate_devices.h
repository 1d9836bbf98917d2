/* Chooses the GPUs and drivers on which the gates judge. */
#pragma once

#include "cli/check/rules/check.h"
#include "cli/devices/device_options.h"

/*
 * Like devices_pair, but it does not ask this machine for its GPUs if the gates can do without.
 * `old` are the baseline's files. The list is never left empty.
 */
void devices_pair_for_gates(struct gates *gates, const struct input_file *old,
                            const struct driver_list *drivers, const struct command *command,
                            struct device_list *list);
