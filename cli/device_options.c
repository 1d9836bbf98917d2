#include "cli/device_options.h"

#include "base/cli/alloc.h"
#include "policy/cli/driver_version.h"
#include "probe/cli/machine.h"
#include "report/diagnosis_text.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#define DEVICE_FILE_LIMIT (16 << 20)

__attribute__((noreturn)) static void refuse(const struct command *command, const char *value,
                                             const struct device_error *error)
{
    struct text message = {0};
    message_bad_device(&message, value, error);
    command_print_error(&message);
    command_exit_with_usage(command);
}

void devices_add(struct device_list *list, const struct command *command, const char *value)
{
    struct device_error error = {0};
    bool path = strchr(value, '/') && !strchr(value, ',');
    if (!path && device_list_add_text(list, value, &error))
        return;
    if (!path && access(value, F_OK) != 0)
        refuse(command, value, &error);
    /* The file is read through stdio, since it may be a pipe: --device <(nvidia-smi ...). */
    FILE *file = fopen(value, "re");
    AUTO_FREE char *bytes = or_exit(malloc(DEVICE_FILE_LIMIT + 1));
    size_t size = file ? fread(bytes, 1, DEVICE_FILE_LIMIT + 1, file) : 0;
    if (!file || ferror(file))
        command_refuse(command, "--device %s: %s", value, strerror(errno));
    fclose(file);
    if (size > DEVICE_FILE_LIMIT)
        command_refuse(command, "--device %s: it is larger than the limit of 16 MiB", value);
    if (!device_list_add_table(list, cursor_over(bytes, size), &error))
        refuse(command, value, &error);
}

unsigned devices_parse_driver(const struct command *command, const char *value)
{
    unsigned driver = strcasecmp(value, "any") == 0 ? DRIVER_ANY : driver_version_parse(value);
    if (!driver)
        command_refuse(command,
                       "--driver: '%s' is no CUDA version (12.2) and no known driver version "
                       "(535.104.05); nvidia-smi shows both",
                       value);
    return driver;
}

__attribute__((noreturn)) static void refuse_machine(const struct command *command,
                                                     const struct machine *machine)
{
    struct diagnosis diagnosis;
    if (diagnosis_of_machine(machine, &diagnosis)) {
        struct text text = {0};
        diagnosis_text(&text, &diagnosis, (struct text_style){.error = true});
        command_print_error(&text);
    }
    command_refuse(command, "this machine shows no GPU, so name one: --device sm_86, or "
                            "--device \"RTX 3090\"");
}

void devices_complete(struct device_list *list, unsigned driver, const struct command *command)
{
    if (!list->count || !driver) {
        AUTO(machine) machine;
        machine_init(&machine);
        if (!list->count && !machine.device_count)
            refuse_machine(command, &machine);
        /* Identical GPUs are all kept, because a remedy may name their ordinals. */
        if (!list->count) {
            memcpy(list->devices, machine.devices, sizeof list->devices);
            list->count = machine.device_count;
        }
        if (!driver && machine.driver.kind != DRIVER_STUB)
            driver = machine.driver.cuda;
    }
    for (size_t i = 0; i < list->count; i++)
        list->devices[i].driver = driver == DRIVER_ANY ? 0 : driver;
}
