#include "cli/device_options.h"

#include "base/cli/alloc.h"
#include "policy/diagnosis/diagnosis.h"
#include "policy/tables/releases.h"
#include "probe/cli/machine.h"
#include "probe/machine/gpu_names.h"
#include "report/diagnosis_text.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum {
    DEVICE_FILE_LIMIT = 16 << 20,
    OLDEST_CUDA = 7,
    NEWEST_PLAUSIBLE_CUDA = 30,
    OLDEST_BRANCH = 300,
};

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
    if (found.count) {
        text_printf(out, "'%s' may be ", word);
    } else {
        gpu_neighbours(word, &found);
        text_printf(out, "'%s' is no known GPU, compute capability or file%s", word,
                    found.count ? "; the nearest names are " : "");
    }
    add_models(out, &found);
    text_add(out, ". Give the capability, such as 8.6: `nvidia-smi "
                  "--query-gpu=name,compute_cap --format=csv` shows it");
}

__attribute__((noreturn)) static void refuse(const struct command *command, const char *value,
                                             const struct device_error *error)
{
    struct text message = {0};
    if (error->line)
        text_printf(&message, " %s, line %zu", value, error->line);
    text_add(&message, ": ");
    if (error->error == DEVICE_NOT_UNDERSTOOD)
        add_not_understood(&message, error->word);
    else if (error->error == DEVICE_TOO_MANY)
        text_printf(&message, "more than the limit of %d different GPUs", DEVICE_LIMIT);
    else
        text_printf(&message, "'%s' names no GPU", value);
    command_refuse(command, "--device%s", text_string(&message));
}

void devices_add(struct device_list *list, const struct command *command, const char *value)
{
    struct device_error error = {0};
    bool path = strchr(value, '/') && !strchr(value, ',');
    if (!path && device_list_add_text(list, value, &error))
        return;
    if (!path && access(value, F_OK) != 0)
        refuse(command, value, &error);
    /* Through stdio, since it may be a pipe: --device <(nvidia-smi ...). */
    FILE *file = fopen(value, "re");
    char *bytes = or_exit(malloc(DEVICE_FILE_LIMIT + 1));
    size_t size = file ? fread(bytes, 1, DEVICE_FILE_LIMIT + 1, file) : 0;
    if (!file || ferror(file))
        command_refuse(command, "--device %s: %s", value, strerror(errno));
    fclose(file);
    if (size > DEVICE_FILE_LIMIT)
        command_refuse(command, "--device %s: it is larger than the limit of 16 MiB", value);
    if (!device_list_add_table(list, cursor_over(bytes, size), &error))
        refuse(command, value, &error);
    free(bytes);
}

static unsigned driver_of_text(const char *text)
{
    if (strncasecmp(text, "cuda", strlen("cuda")) == 0)
        text += strlen("cuda");
    text += strspn(text, " :-rRvV");
    struct cursor c = cursor_over(text, strlen(text));
    unsigned major = cursor_decimal(&c);
    unsigned minor = cursor_accept(&c, ".") || cursor_accept(&c, ",") ? cursor_decimal(&c) : 0;
    while (cursor_accept(&c, "."))
        cursor_decimal(&c);
    if (c.failed || text[c.pos + strspn(text + c.pos, " \r\n")])
        return 0;
    /* As cuDriverGetVersion gives it: 12020. */
    if (major >= VERSION(OLDEST_CUDA, 0) && major % 10 == 0 && !minor) {
        minor = VERSION_MINOR(major);
        major = VERSION_MAJOR(major);
    }
    if (major >= OLDEST_CUDA && major <= NEWEST_PLAUSIBLE_CUDA && minor < 100)
        return VERSION(major, minor);
    const struct release *release =
        major >= OLDEST_BRANCH && major < VERSION(OLDEST_CUDA, 0) ? release_of_driver(text) : NULL;
    return release ? release->cuda : 0;
}

unsigned devices_parse_driver(const struct command *command, const char *value)
{
    unsigned driver = strcasecmp(value, "any") == 0 ? DRIVER_ANY : driver_of_text(value);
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
        fputs(text_string(&text), stderr);
        text_deinit(&text);
    }
    command_refuse(command, "this machine shows no GPU, so name one: --device sm_86, or "
                            "--device \"RTX 3090\"");
}

void devices_complete(struct device_list *list, unsigned driver, const struct command *command)
{
    if (!list->count || !driver) {
        struct machine machine;
        machine_init(&machine);
        if (!list->count && !machine.device_count)
            refuse_machine(command, &machine);
        /* All of them, alike or not: a remedy may name their ordinals. */
        if (!list->count) {
            memcpy(list->devices, machine.devices, sizeof list->devices);
            list->count = machine.device_count;
        }
        if (!driver && machine.driver.kind != DRIVER_STUB)
            driver = machine.driver.cuda;
        machine_deinit(&machine);
    }
    for (size_t i = 0; i < list->count; i++)
        list->devices[i].driver = driver == DRIVER_ANY ? 0 : driver;
}
