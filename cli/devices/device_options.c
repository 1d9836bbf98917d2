#include "cli/devices/device_options.h"

#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/common/saved_text.h"
#include "cli/devices/machine.h"
#include "probe/machine/gpu_names.h"
#include "report/diagnosis_text.h"

#include <strings.h>
#include <unistd.h>

#define QUERY "`nvidia-smi --query-gpu=name,compute_cap --format=csv`"

static void add_models(struct text *out, const struct gpu_candidates *found)
{
    for (size_t i = 0; i < found->count; i++)
        text_printf(out, "%s%s (%u.%u)",
                    i == 0                 ? ""
                    : i + 1 < found->count ? ", "
                                           : " or ",
                    found->models[i].name, found->models[i].arch / 10, found->models[i].arch % 10);
}

static void add_not_understood(struct text *out, const char *word)
{
    struct gpu_candidates found;
    gpu_matches(word, &found);
    if (string_ends(word, "...")) {
        text_printf(out, "nvidia-smi cut off the name '%s'%s", word,
                    found.count ? ", which may be " : "");
    } else if (found.count) {
        text_printf(out, "'%s' may be ", word);
    } else {
        gpu_neighbours(word, &found);
        text_printf(out, "'%s' is no known GPU, compute capability or file%s", word,
                    found.count ? "; the nearest names are " : "");
    }
    add_models(out, &found);
    text_add(out, ". Give the capability, such as 8.6: " QUERY " shows it");
}

static void add_error(struct text *out, const char *value, const struct device_error *error)
{
    struct gpu_candidates found;
    switch (error->kind) {
    case DEVICE_NOT_UNDERSTOOD:
        add_not_understood(out, error->word);
        break;
    case DEVICE_BAD_DRIVER:
        text_printf(out, "'%s' is no driver version (535.104.05) and no CUDA version (12.2)",
                    error->word);
        break;
    case DEVICE_CONTRADICTED:
        gpu_matches(error->word, &found);
        text_printf(out, "'%s' is not the compute capability of ", error->number);
        add_models(out, &found);
        text_add(out, ". If the number means something else, name the columns in a header; if it "
                      "is right, give it without the name");
        break;
    case DEVICE_NO_MODEL:
        text_printf(out, "'gpu:%s' names no model; run " QUERY " on that node", error->word);
        break;
    case DEVICE_TOO_MANY:
        text_printf(out, "more than the limit of %d pairs of a GPU and a driver",
                    DEVICE_LIST_LIMIT);
        break;
    case DEVICE_NONE_GIVEN:
    case DEVICE_OK:
        text_printf(out, "'%s' names no GPU", value);
    }
}

__attribute__((noreturn)) static void refuse(const struct command *command, const char *value,
                                             const struct device_error *error)
{
    struct text message = {0};
    if (error->line)
        text_printf(&message, " %s, line %zu", strchr(value, '\n') ? "(text)" : value, error->line);
    text_add(&message, ": ");
    add_error(&message, value, error);
    command_complain("--device%s", text_string(&message));
    text_deinit(&message);
    command_exit_with_usage(command);
}

void devices_add(struct device_list *list, const struct command *command, const char *value)
{
    struct device_error error = {0};
    bool path = strchr(value, '/') && !strpbrk(value, ",\n") && !strstr(value, "gres/gpu:");
    if (!path && device_list_add_text(list, value, &error))
        return;
    if (!path && access(value, F_OK) != 0)
        refuse(command, value, &error);
    const char *why;
    AUTO_FREE char *text = saved_text_read(value, &why);
    if (!text)
        command_refuse(command, "--device %s: %s", value, why);
    if (!device_list_add_table(list, cursor_of_string(text), &error))
        refuse(command, value, &error);
}

__attribute__((noreturn)) static void refuse_driver(const struct command *command, const char *text)
{
    command_refuse(command,
                   "--driver: '%s' is no CUDA version (12.2) and no known driver version "
                   "(535.104.05); nvidia-smi shows both",
                   text);
}

/* Tries `text` as a whole before splitting it at each separator in turn, since "12,2" is one. */
static void add_drivers(struct driver_list *list, const struct command *command, const char *text,
                        const char *separators)
{
    struct written_driver driver = {0};
    if (strcasecmp(text, "any") == 0 ||
        (written_driver_read(text, &driver) && driver_version_of(driver))) {
        for (size_t i = 0; i < list->count; i++) {
            if (list->drivers[i].cuda == driver.cuda && list->drivers[i].branch == driver.branch)
                return;
        }
        if (list->count == DEVICE_LIMIT)
            command_refuse(command, "--driver: more than the limit of %d drivers", DEVICE_LIMIT);
        list->drivers[list->count++] = driver;
        return;
    }
    if (!*separators)
        refuse_driver(command, text);
    char *copy = or_exit(strdup(text));
    const char separator[] = {*separators, '\n', '\r', 0};
    for (char *rest, *item = strtok_r(copy, separator, &rest); item;
         item = strtok_r(NULL, separator, &rest))
        add_drivers(list, command, item, separators + 1);
    free(copy);
}

void drivers_set(struct driver_list *list, const struct command *command, const char *value)
{
    list->count = 0;
    add_drivers(list, command, value, ";, ");
    if (!list->count)
        refuse_driver(command, value);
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

/* Identical GPUs are all kept, because a remedy may name their ordinals. */
static void use_this_machine(struct device_list *list, const struct command *command)
{
    AUTO(machine) machine;
    machine_init(&machine);
    if (!list->count && !machine.device_count)
        refuse_machine(command, &machine);
    if (!list->count) {
        memcpy(list->devices, machine.devices, sizeof machine.devices);
        list->count = machine.device_count;
    }
    EACH_ITEM(struct device, gpu, list->devices, list->count) {
        if (!gpu->driver_is_named && machine.driver.kind != DRIVER_STUB)
            gpu->driver = machine.driver.cuda;
    }
}

static void use_named_drivers(struct device_list *list, const struct driver_list *drivers,
                              const struct command *command)
{
    struct device_list pairs = {0};
    for (size_t i = 0; i < list->count; i++) {
        for (size_t j = 0; j < drivers->count; j++) {
            struct device device = list->devices[i];
            device_name_driver(&device, drivers->drivers[j]);
            /* No machine has several drivers, so its GPUs then count as merely named. */
            device.index = drivers->count > 1 ? -1 : device.index;
            if (!device_list_add(&pairs, &device))
                command_refuse(
                    command, "--driver: with the GPUs, that makes more than the limit of %d pairs",
                    DEVICE_LIST_LIMIT);
        }
    }
    *list = pairs;
}

void devices_pair(struct device_list *list, const struct driver_list *drivers,
                  const struct command *command)
{
    bool needs_machine = !list->count;
    EACH_ITEM(const struct device, gpu, list->devices, list->count)
        needs_machine |= !drivers->count && !gpu->driver_is_named;
    if (needs_machine)
        use_this_machine(list, command);
    if (drivers->count)
        use_named_drivers(list, drivers, command);
    EACH_ITEM(struct device, gpu, list->devices, list->count) {
        unsigned cuda = driver_version_of((struct written_driver){gpu->driver, gpu->driver_branch});
        if (gpu->driver_branch && !cuda)
            command_refuse(command,
                           "--device: driver %u is older than any that kimg knows; take its rows "
                           "out, or give --driver",
                           gpu->driver_branch);
        gpu->driver = cuda == DRIVER_ANY ? 0 : cuda;
    }
}
