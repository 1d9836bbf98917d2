#include "cli/check/gate_devices.h"

#include "cli/check/rules/gate/gates.h"

/* The oldest of the drivers decides whether the need for a later one is acceptable. */
static struct device oldest_of(const struct driver_list *drivers)
{
    unsigned oldest = DRIVER_ANY;
    for (size_t i = 0; i < drivers->count; i++) {
        unsigned cuda = driver_version_of(drivers->drivers[i]);
        oldest = cuda && cuda < oldest ? cuda : oldest;
    }
    return (struct device){.index = -1,
                           .driver = oldest == DRIVER_ANY ? 0 : oldest,
                           .driver_is_named = drivers->count > 0};
}

void devices_pair_for_gates(struct gates *gates, const struct input_file *old,
                            const struct driver_list *drivers, const struct command *command,
                            struct device_list *list)
{
    gates->compares_named_gpus = list->count > 0;
    gates->oldest_driver = oldest_of(drivers);
    bool needs_gpus = gates->strict || gates->require_cubin;
    gates->without_devices = !list->count && !needs_gpus && (gates->baseline || gates->require_ptx);
    /* Files are still judged for one GPU, because that is how damage comes to light. */
    if (gates->without_devices) {
        device_list_add(list, &FUTURE_GPU);
        return;
    }
    if (!gates->baseline || list->count) {
        devices_pair(list, drivers, command);
        return;
    }
    for (unsigned arch = 1; arch < FUTURE_ARCH; arch++) {
        if (release_was_built_for(old, arch))
            device_list_add(list, &(struct device){.index = -1, .arch = arch});
    }
    if (!list->count)
        command_refuse(command, "the baseline's files have no GPU in common, so give --device");
    if (drivers->count)
        devices_pair(list, drivers, command);
}
