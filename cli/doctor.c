#include "base/files.h"
#include "base/shell.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/shim_file.h"
#include "probe/cli/machine.h"
#include "probe/code/image.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"
#include "report/installation_text.h"
#include "report/remedy_text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct checkup {
    struct machine machine;
    struct library_versions runtimes;
    char *shim;
    struct text shim_error; /* empty if it loads */
    struct diagnosis fault; /* its cause is CAUSE_NONE if there is none */
};

/* Named one by one: other variables that start with CUDA_ or NVIDIA_ can hold credentials. */
static const char *const variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_CACHE_DISABLE",
    "CUDA_CACHE_PATH",
    "CUDA_CACHE_MAXSIZE",
    "CUDA_HOME",
    "CUDA_PATH",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "TORCH_CUDA_ARCH_LIST",
    "TRITON_PTXAS_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "KIMG_POLICY",
    "KIMG_REPORT",
};

static void try_shim(struct checkup *checkup)
{
    checkup->shim = shim_file_find();
    if (!checkup->shim)
        text_add(&checkup->shim_error, SHIM_FILE_NAME " was not found near kimg");
    else if (!shim_file_can_be_preloaded(checkup->shim))
        text_add(&checkup->shim_error, "LD_PRELOAD cannot express a path with a blank or a colon");
    else if (!dlopen(checkup->shim, RTLD_NOW | RTLD_LOCAL))
        text_add(&checkup->shim_error, dlerror());
}

static void checkup_init(struct checkup *ret)
{
    *ret = (struct checkup){0};
    machine_init(&ret->machine);
    library_versions_init("libcudart.so", NULL, &ret->runtimes);
    try_shim(ret);
    diagnosis_of_machine(&ret->machine, &ret->fault);
}

static void checkup_deinit(struct checkup *checkup)
{
    machine_deinit(&checkup->machine);
    library_versions_deinit(&checkup->runtimes);
    free(checkup->shim);
    text_deinit(&checkup->shim_error);
}

static void add_model(void *context, const char *model)
{
    begin_row(context, "");
    text_add_safe(context, model);
    text_add(context, ", according to the kernel module\n");
}

static void add_why_no_gpu(struct text *out, const struct machine *machine)
{
    const struct cuda_error *error = error_of_code(machine->init_code, false);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    text_add(out, "none");
    if (*machine->load_error) {
        text_add(out, ": libcuda does not load: ");
        text_add_safe(out, machine->load_error);
    } else if (machine->init_code) {
        text_printf(out, ": cuInit returned %d", machine->init_code);
    }
    if (error)
        text_printf(out, " (%s)", error->message);
    if (visible && machine->init_code == ERROR_NO_DEVICE)
        text_add(out, "; CUDA_VISIBLE_DEVICES may hide them");
    text_add(out, "\n");
    driver_each_gpu_model(add_model, out);
}

static void add_gpus(struct text *out, const struct machine *machine)
{
    text_add(out, "GPUs\n");
    if (machine->device_count == 0) {
        begin_row(out, "visible");
        add_why_no_gpu(out, machine);
    }
    for (size_t i = 0; i < machine->device_count; i++) {
        text_printf(out, "  GPU %-4d ", machine->devices[i].index);
        text_add_safe(out, machine->devices[i].name);
        text_printf(out, ", sm_%u\n", machine->devices[i].arch);
    }
}

static void add_driver(struct text *out, const struct driver *driver)
{
    text_add(out, "Driver\n");
    if (driver->cuda) {
        begin_row(out, "supports");
        text_add(out, "CUDA ");
        describe_version(out, driver->cuda);
        text_add(out, "\n");
    }
    if (!driver->library.path) {
        begin_row(out, "libcuda");
        text_add(out, "not found\n");
    }
    describe_driver_rows(out, driver, true);
}

static void add_runtime(struct text *out, const struct library *library,
                        const struct driver *driver)
{
    struct diagnosis d = {.cause = CAUSE_DRIVER_TOO_OLD, .driver = driver};
    d.runtime = library_version(library->path);
    struct text version = {0};
    describe_runtime_version(&version, d.runtime);
    begin_row(out, text_string(&version));
    text_deinit(&version);
    describe_library(out, library);
    struct package package;
    if (package_of_file(library->path, &package)) {
        text_add(out, ", from ");
        describe_package(out, &package);
    }
    bool same_major = VERSION_MAJOR(d.runtime) == VERSION_MAJOR(driver->cuda);
    if (driver->cuda && d.runtime > driver->cuda && (!same_major || d.runtime < VERSION(11, 0))) {
        text_add(out, "; needs ");
        describe_driver_for(out, diagnosis_needed_cuda(&d));
    }
    text_add(out, "\n");
}

static void add_variables(struct text *out)
{
    text_add(out, "Variables\n");
    size_t before = out->length;
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value) {
            text_printf(out, "  %s=", variables[i]);
            shell_add_word(out, value);
            text_add(out, "\n");
        }
    }
    if (out->length == before)
        text_add(out, "  none that affects CUDA is set\n");
}

static void add_shim(struct text *out, const struct checkup *checkup)
{
    text_add(out, "Shim\n  ");
    if (checkup->shim) {
        text_add_safe(out, checkup->shim);
        text_add(out, checkup->shim_error.length ? " does not load: " : " loads");
    }
    text_add_safe(out, text_string(&checkup->shim_error));
    text_add(out, "\n");
}

static void add_text(struct text *out, const struct checkup *checkup)
{
    add_gpus(out, &checkup->machine);
    add_driver(out, &checkup->machine.driver);
    text_add(out, "Runtimes\n");
    if (checkup->runtimes.count == 0)
        text_add(out, "  none on the loader's path or in the usual folders\n");
    for (size_t i = 0; i < checkup->runtimes.count; i++)
        add_runtime(out, &checkup->runtimes.found[i], &checkup->machine.driver);
    add_variables(out);
    add_shim(out, checkup);
    if (checkup->fault.cause != CAUSE_NONE) {
        text_add(out, "\n");
        diagnosis_text(out, &checkup->fault,
                       (struct text_style){true, terminal_wants_colour(STDOUT_FILENO)});
    }
}

static void add_json(struct text *out, const struct checkup *checkup)
{
    const struct machine *machine = &checkup->machine;
    json_open(out, NULL, '{');
    json_put_number(out, "schema", JSON_SCHEMA);
    json_open(out, "gpus", '[');
    for (size_t i = 0; i < machine->device_count; i++)
        json_put_device_as(out, NULL, &machine->devices[i]);
    json_close(out, ']');
    json_put_number(out, "init_code", machine->init_code);
    json_put_string(out, "load_error", *machine->load_error ? machine->load_error : NULL);
    json_put_driver(out, &machine->driver);
    json_open(out, "runtimes", '[');
    for (size_t i = 0; i < checkup->runtimes.count; i++)
        json_put_library(out, NULL, &checkup->runtimes.found[i]);
    json_close(out, ']');
    json_open(out, "variables", '{');
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        if (getenv(variables[i]))
            json_put_string(out, variables[i], getenv(variables[i]));
    }
    json_close(out, '}');
    json_put_string(out, "shim", checkup->shim);
    json_put_string(out, "shim_error", checkup->shim_error.bytes);
    if (checkup->fault.cause == CAUSE_NONE) {
        json_put_string(out, "diagnosis", NULL);
    } else {
        json_open(out, "diagnosis", '{');
        json_put_diagnosis(out, &checkup->fault);
        json_close(out, '}');
    }
    json_close(out, '}');
    text_add(out, "\n");
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    while (command_next_option(&doctor_command, argc, argv, "", options) == 'j')
        json = true;
    if (optind < argc)
        command_refuse(&doctor_command, "unexpected argument %s", argv[optind]);
    struct checkup checkup;
    checkup_init(&checkup);
    struct text out = {0};
    (json ? add_json : add_text)(&out, &checkup);
    command_print(&out);
    text_deinit(&out);
    bool healthy = checkup.machine.device_count && !checkup.shim_error.length;
    checkup_deinit(&checkup);
    return healthy ? STATUS_YES : STATUS_NO;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "this machine's GPUs, driver and CUDA libraries",
    .usage = "[--json]",
    .help =
        "Shows the GPUs, which libcuda loads and why, its release beside the kernel module's,\n"
        "the JIT libraries, the runtimes on disk, CUDA's variables, and whether the shim loads.\n"
        "Exits with 0 if the driver starts with a GPU and the shim loads, and with 1 if not.\n"
        "\n"
        "  --json  the same facts for tools\n",
    .run = run,
};
