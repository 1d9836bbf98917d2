/*
 * `kimg doctor` shows how CUDA is installed on this machine. The shim's rules judge the driver and
 * the compilers that it finds.
 */
#include "base/io.h"
#include "cli/common/alloc.h"
#include "cli/common/command.h"
#include "cli/common/shim_file.h"
#include "cli/devices/machine.h"
#include "cli/input/summary/file_summary.h"
#include "cli/input/toolkit.h"
#include "policy/tables/releases.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/image_text.h"
#include "report/installation_text.h"

#include <dlfcn.h>
#include <unistd.h>

/* They are named one by one, because other CUDA_ and NVIDIA_ variables can hold credentials. */
static const char *const variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_DISABLE_JIT",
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
    NULL,
};

struct checkup {
    struct machine machine;
    struct diagnosis fault; /* Its cause is CAUSE_NONE if all seems well. */
    struct library_versions runtimes;
    struct input_file *compilers; /* summaries of the NVRTC and NVVM that packages would find */
    char *shim;                   /* NULL if it was not found */
    char *shim_error;             /* NULL if it loads */
};

/* Returns why the shim cannot be used, or NULL. */
static const char *try_shim(const char *shim)
{
    if (!shim)
        return SHIM_FILE_NAME " was not found near kimg";
    if (!shim_file_can_be_preloaded(shim))
        return "LD_PRELOAD cannot express a path with a blank or a colon";
    return dlopen(shim, RTLD_NOW | RTLD_LOCAL) ? NULL : dlerror();
}

static void checkup_init(struct checkup *ret)
{
    *ret = (struct checkup){.shim = shim_file_find()};
    machine_init(&ret->machine);
    diagnosis_of_machine(&ret->machine, &ret->fault);
    library_versions_init("libcudart.so", NULL, &ret->runtimes);
    for (const char *const *name = (const char *[]){"libnvrtc.so", "libnvvm.so", NULL}; *name;
         name++) {
        struct input_file *compiler = toolkit_compiler(compiler_of_file(*name), 0, true);
        DL_CONCAT(ret->compilers, compiler);
    }
    const char *error = try_shim(ret->shim);
    ret->shim_error = error ? or_exit(strdup(error)) : NULL;
}

static void checkup_deinit(struct checkup *checkup)
{
    machine_deinit(&checkup->machine);
    library_versions_deinit(&checkup->runtimes);
    summaries_free(checkup->compilers);
    free(checkup->shim);
    free(checkup->shim_error);
}

static void add_model(void *out, const char *model)
{
    add_row_printf(out, "", "%s, according to the kernel module\n", model);
}

static void add_why_no_gpu(struct text *out, const struct machine *machine)
{
    const struct cuda_error *error = error_of_code(machine->init_code, false);
    add_row_printf(out, "visible", "none");
    if (*machine->load_error)
        text_printf_safe(out, ": libcuda does not load: %s", machine->load_error);
    else if (machine->init_code)
        text_printf(out, ": cuInit returned %d", machine->init_code);
    if (error)
        text_printf(out, " (%s)", error->message);
    if (getenv("CUDA_VISIBLE_DEVICES") && machine->init_code == ERROR_NO_DEVICE)
        text_add(out, "; CUDA_VISIBLE_DEVICES may hide them");
    text_add(out, "\n");
    driver_each_gpu_model(add_model, out);
}

static void add_gpus(struct text *out, const struct machine *machine)
{
    text_add(out, "GPUs\n");
    if (machine->device_count == 0)
        add_why_no_gpu(out, machine);
    EACH_ITEM(const struct device, gpu, machine->devices, machine->device_count)
        text_printf_safe(out, "  GPU %-4d %s, sm_%u\n", gpu->index, gpu->name, gpu->arch);
}

static void add_driver(struct text *out, const struct driver *driver)
{
    text_add(out, "Driver\n");
    if (driver->cuda)
        add_row_printf(out, "supports", "CUDA %s\n", version_label(driver->cuda).text);
    if (!driver->library.path)
        add_row(out, "libcuda", "not found");
    describe_driver_rows(out, driver, true);
}

static void add_runtime(struct text *out, const struct library *runtime, unsigned driver)
{
    unsigned version = library_version(runtime->path);
    begin_row(out, runtime_label(version).text);
    describe_library(out, runtime);
    struct package package;
    if (package_of_file(runtime->path, &package)) {
        text_add(out, ", from ");
        describe_package(out, &package);
    }
    if (release_runtime_is_too_new(version, driver)) {
        text_add(out, "; needs ");
        describe_driver_for(out, release_driver_for_runtime(version, driver));
    }
    text_add(out, "\n");
}

/* It is not known what will call the compiler, so a fault is only a warning. */
static struct diagnosis diagnosis_of(const struct checkup *checkup, const struct input_file *file)
{
    const struct compiler_use *use = compiler_of_file(input_file_name(file));
    struct diagnosis d = {.file = file->path,
                          .compiler = use->compiler,
                          .compiler_release = summary_of(file)->facts.compiler_release};
    for (size_t i = 0; i < checkup->machine.device_count && d.cause == CAUSE_NONE; i++) {
        d.device = &checkup->machine.devices[i];
        diagnosis_conclude_compiler(&d, use, d.compiler_release);
    }
    return d;
}

static void add_variables(struct text *out)
{
    text_add(out, "Variables\n");
    size_t length = out->length;
    for (const char *const *name = variables; *name; name++) {
        if (!getenv(*name))
            continue;
        text_printf(out, "  %s=", *name);
        shell_add_word(out, getenv(*name));
        text_add(out, "\n");
    }
    if (out->length == length)
        text_add(out, "  none that affects CUDA is set\n");
}

static void add_shim(struct text *out, const struct checkup *checkup)
{
    text_add(out, "Shim\n  ");
    if (checkup->shim)
        text_printf_safe(out, "%s%s", checkup->shim,
                         checkup->shim_error ? " does not load: " : " loads");
    text_printf_safe(out, "%s\n", checkup->shim_error ? checkup->shim_error : "");
}

static void doctor_text(struct text *out, const struct checkup *checkup, bool colour)
{
    add_gpus(out, &checkup->machine);
    add_driver(out, &checkup->machine.driver);
    text_add(out, "Runtimes\n");
    if (checkup->runtimes.count == 0)
        text_add(out, "  none on the loader's path or in the usual folders\n");
    for (size_t i = 0; i < checkup->runtimes.count; i++)
        add_runtime(out, &checkup->runtimes.found[i], checkup->machine.driver.cuda);
    text_add(out, checkup->compilers ? "Run-time compilers\n" : "");
    AUTO(text) warnings = {0};
    for (const struct input_file *file = checkup->compilers; file; file = file->next) {
        struct diagnosis d = diagnosis_of(checkup, file);
        add_row_printf(out, d.compiler, "%s, %s\n", version_label(d.compiler_release).text,
                       file->path);
        text_add(&warnings, d.cause ? "\n" : "");
        if (d.cause)
            diagnosis_text(&warnings, &d, (struct text_style){.colour = colour});
    }
    add_variables(out);
    add_shim(out, checkup);
    text_add(out, text_string(&warnings));
    if (checkup->fault.cause != CAUSE_NONE) {
        text_add(out, "\n");
        diagnosis_text(out, &checkup->fault, (struct text_style){true, .colour = colour});
    }
}

static void doctor_json(struct text *out, const struct checkup *checkup)
{
    const struct machine *machine = &checkup->machine;
    json_begin_document(out);
    json_open(out, "gpus", '[');
    for (size_t i = 0; i < machine->device_count; i++)
        json_put_device(out, NULL, &machine->devices[i]);
    json_close(out, ']');
    json_put_number(out, "init_code", machine->init_code);
    json_put_string(out, "load_error", *machine->load_error ? machine->load_error : NULL);
    json_put_driver(out, &machine->driver);
    json_put_libraries(out, "runtimes", &checkup->runtimes);
    json_open(out, "compilers", '[');
    for (const struct input_file *file = checkup->compilers; file; file = file->next) {
        struct diagnosis d = diagnosis_of(checkup, file);
        json_open(out, NULL, '{');
        json_put_string(out, "name", d.compiler);
        json_put_version(out, "cuda", d.compiler_release);
        json_put_string(out, "path", file->path);
        if (d.cause)
            json_put_cause(out, &d);
        json_put_remedies(out, &d);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "variables", '{');
    for (const char *const *name = variables; *name; name++) {
        if (getenv(*name))
            json_put_string(out, *name, getenv(*name));
    }
    json_close(out, '}');
    json_put_string(out, "shim", checkup->shim);
    json_put_string(out, "shim_error", checkup->shim_error);
    if (json_open_or_null(out, "diagnosis", checkup->fault.cause != CAUSE_NONE)) {
        json_put_diagnosis(out, &checkup->fault);
        json_close(out, '}');
    }
    json_end_document(out);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    while (command_next_option(&doctor_command, argc, argv, "", options) == 'j')
        json = true;
    if (optind < argc)
        command_refuse(&doctor_command, "unexpected argument %s", argv[optind]);
    AUTO(checkup) checkup;
    checkup_init(&checkup);
    struct text out = {0};
    if (json)
        doctor_json(&out, &checkup);
    else
        doctor_text(&out, &checkup, terminal_wants_colour(STDOUT_FILENO));
    command_print(&out);
    bool healthy = checkup.machine.device_count && !checkup.shim_error;
    return healthy ? STATUS_YES : STATUS_NO;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Show this machine's GPUs, driver and CUDA libraries",
    .usage = "[--json]",
    .help =
        "Shows the GPUs, which libcuda loads and why, its release beside the kernel module's,\n"
        "the JIT libraries, the runtimes on disk, the run-time compilers, CUDA's variables, and\n"
        "whether the shim loads.\n"
        "Exits with 0 if the driver starts with a GPU and the shim loads, and with 1 if not.\n"
        "\n"
        "  --json  the same facts for tools\n",
    .run = run,
};
