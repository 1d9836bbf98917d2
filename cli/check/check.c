#include "base/io.h"
#include "cli/check/check_files.h"
#include "cli/check/check_output.h"
#include "cli/check/gate_devices.h"
#include "cli/check/gate_files.h"
#include "cli/check/project/summary_store.h"
#include "cli/check/rules/gate/gates.h"
#include "cli/common/alloc.h"
#include "cli/common/ci_report.h"
#include "cli/input/input_options.h"

#include <strings.h>
#include <unistd.h>

struct check_options {
    struct inputs inputs;
    struct project_request project;
    struct device_list devices;
    struct driver_list drivers;
    struct gates gates;
    const char *driver_value, *format_value;
    char **ignored;
    size_t ignored_count;
    bool jit, ptx_only, quick, by_file;
    enum format format;
    struct check_style style;
};

/* Says that no device code was found, where inputs_end took another file for some. */
static void message_no_code(struct text *out, const struct check *check)
{
    bool is_untold = false;
    for (size_t i = 0; i < check->row_count; i++)
        is_untold |= check->rows[i].file->result != NULL;
    if (is_untold && !check->found_code && check->answer != CHECK_FAILS)
        add_message(out, "no CUDA device code was found");
}

/* Someone who repeats an option may expect both values to count, so its overriding is said. */
static const char *take_last(const char *option, const char **kept, const char *value)
{
    if (*kept && strcmp(*kept, value) != 0)
        command_complain("warning: --%s %s overrides the earlier --%s %s%s", option, value, option,
                         *kept,
                         strcmp(option, "driver") ? "" : "; to judge both, list them: '535;580'");
    return *kept = value;
}

/* `value` is "cubin", "ptx" or a list of them. */
static void require(struct gates *gates, const struct command *command, const char *value)
{
    const char *at = value;
    do {
        size_t length = strcspn(at, ",; ");
        if (length == strlen("cubin") && strncasecmp(at, "cubin", length) == 0)
            gates->require_cubin = true;
        else if (length == strlen("ptx") && strncasecmp(at, "ptx", length) == 0)
            gates->require_ptx = true;
        else
            command_refuse(command, "--require: '%s' is not cubin or ptx", value);
        at += length + strspn(at + length, ",; ");
    } while (*at);
}

static void take_option(int option, struct check_options *ret)
{
    const struct command *self = &check_command;
    if (option == 'd')
        devices_add(&ret->devices, self, optarg);
    else if (option == 'D')
        drivers_set(&ret->drivers, self, take_last("driver", &ret->driver_value, optarg));
    else if (option == 'p')
        inputs_add_python(&ret->inputs, self, optarg);
    else if (option == 'i')
        APPEND_OR_EXIT(ret->ignored, ret->ignored_count, optarg);
    else if (option == 'R')
        require(&ret->gates, self, optarg);
    else if (option == 'b')
        take_last("baseline", &ret->gates.baseline, optarg);
    else if (option == 'F' || option == 'j')
        ret->format = format_parse(
            self, take_last("format", &ret->format_value, option == 'F' ? optarg : "json"));
    project_request_take(&ret->project, self, option, optarg);
    ret->jit |= option == 'J' || option == 'P';
    ret->ptx_only |= option == 'P';
    ret->quick |= option == 'q';
    ret->gates.strict |= option == 's';
    ret->by_file |= option == 'f';
}

static void refuse_conflicts(const struct check_options *options)
{
    const struct command *self = &check_command;
    const char *baseline = options->gates.baseline;
    size_t readers = baseline && strcmp(baseline, "-") == 0;
    for (size_t i = 0; i < options->inputs.count; i++)
        readers += strcmp(options->inputs.paths[i], "-") == 0;
    const struct project_request *project = &options->project;
    if (!options->inputs.count && !project->file)
        command_refuse(self, "give a PATH to check, --python or -r");
    if (options->inputs.count && project->file)
        command_refuse(self, "-r stands alone, without a PATH or --python");
    if (!project->file &&
        (project->platform || project->python_version || project->extras.count || project->budget))
        command_refuse(self, "--platform, --python-version, --extra and --max-download need -r");
    if (project->file && options->jit)
        command_refuse(self, "a forecast needs the files themselves, which -r does not keep");
    if (readers > 1)
        command_refuse(self, "standard input can be read only once");
    if (options->jit && options->format != FORMAT_TEXT && options->format != FORMAT_JSON)
        command_refuse(self, "a forecast can be written only as text or JSON");
    if (options->jit && (baseline || options->gates.require_ptx) && !options->devices.count)
        command_refuse(self, "a forecast beside --baseline or --require ptx needs --device");
    if (options->quick && options->jit)
        command_refuse(self, "a forecast unpacks the PTX, which --quick rules out");
    if (options->quick && baseline)
        command_refuse(self, "--baseline unpacks every image, which --quick rules out");
}

static void read_arguments(int argc, char **argv, struct check_options *ret)
{
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"driver", required_argument, NULL, 'D'},
        {"python", required_argument, NULL, 'p'},
        {"ignore", required_argument, NULL, 'i'},
        {"require", required_argument, NULL, 'R'},
        {"baseline", required_argument, NULL, 'b'},
        {"strict", no_argument, NULL, 's'},
        {"quick", no_argument, NULL, 'q'},
        {"files", no_argument, NULL, 'f'},
        {"format", required_argument, NULL, 'F'},
        {"jit", no_argument, NULL, 'J'},
        {"ptx-only", no_argument, NULL, 'P'},
        {"json", no_argument, NULL, 'j'},
        PROJECT_OPTIONS,
        {0},
    };
    for (int option;
         (option = command_next_option(&check_command, argc, argv, "d:r:", options)) != -1;)
        take_option(option, ret);
    while (optind < argc)
        inputs_add(&ret->inputs, argv[optind++], NULL);
    refuse_conflicts(ret);
}

static void add_result(struct text *out, const struct check *check,
                       const struct check_options *options)
{
    if (options->format == FORMAT_TEXT) {
        check_text(out, check, options->style);
    } else if (options->format == FORMAT_JSON) {
        check_json(out, check);
    } else {
        AUTO(ci_report) report;
        check_ci_report(check, &report);
        format_ci_report(out, options->format, &report);
    }
}

/* Applies the gates to a check that has run, prints the result and returns the status. */
static enum status conclude(const struct check_options *options, struct check_run *run,
                            const struct input_file *old)
{
    static const enum status statuses[] = {
        [CHECK_RUNS] = STATUS_YES, [CHECK_FAILS] = STATUS_NO, [CHECK_CANNOT_TELL] = STATUS_UNKNOWN};
    gates_conclude(&run->check, run->files, old);
    inputs_end(run->files);
    struct text out = {0};
    message_no_code(&out, &run->check);
    command_print_error(&out);
    add_result(&out, &run->check, options);
    command_print(&out);
    gates_deinit(&run->check.gates);
    return statuses[run->check.answer];
}

static enum status check_paths(const struct check_options *options, struct check check,
                               const struct input_file *old)
{
    AUTO(check_run)
    run = {
        .check = check,
        .inputs = options->inputs,
        /* If the GPUs were only named, the programs are to run on another machine. */
        .started_count = options->devices.devices->index >= 0 ? options->inputs.count : 0,
        .forecast = options->jit,
        .ptx_only = options->ptx_only,
        .advance = inputs_begin(),
    };
    check_files(&run);
    return conclude(options, &run, old);
}

static enum status check_project(const struct check_options *options, struct check check,
                                 const struct input_file *old)
{
    AUTO(project) project;
    AUTO(summary_store)
    store = {&project, .base = project_open(&options->project, &options->devices, &project)};
    summary_store_load_all(&store);
    AUTO(text) target = {0};
    describe_project_options(&target, &options->project);
    check.project_options = text_string(&target);
    AUTO(package_check) judged = {.run.check = check};
    check_packages(&store, store.base->packages, &judged);
    return conclude(options, &judged.run, old);
}

static int run_check(int argc, char **argv)
{
    struct check_options options = {.style.colour = terminal_wants_colour(STDOUT_FILENO)};
    read_arguments(argc, argv, &options);
    AUTO(old_release) old = {0};
    if (options.gates.baseline)
        old_release_init(options.gates.baseline, &old);
    devices_pair_for_gates(&options.gates, old.scan.files, &options.drivers, &check_command,
                           &options.devices);
    struct check check = {options.devices.devices,
                          options.devices.count,
                          options.ignored,
                          .ignored_count = options.ignored_count,
                          .quick = options.quick,
                          .gates = options.gates,
                          .by_file = options.by_file && options.format == FORMAT_TEXT};
    enum status status =
        (options.project.file ? check_project : check_paths)(&options, check, old.scan.files);
    inputs_deinit(&options.inputs);
    project_request_deinit(&options.project);
    free(options.ignored);
    return (int)status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Tell whether files will run on a GPU, without running them",
    .usage = "[--device D]... [--driver V] [--python PATH] [--ignore GLOB]... [--strict] "
             "[--require R]... [--baseline OLD] [--quick] [--files] [--format F] [--jit] "
             "{PATH... | -r FILE}",
    .help =
        "A PATH is a program, library, object or static library (Linux or Windows), a .fatbin,\n"
        ".cubin or .ptx, a wheel, a conda package, a `docker save` or OCI tarball, an unpacked\n"
        "image layout, a folder of any of those, or - for standard input.\n\n"
        "  -d, --device D   sm_86, 8.6, rtx3090, ampere, sm_75+, all, a list such as '7.5;8.6',\n"
        "                   or a file of `nvidia-smi --format=csv\n"
        "                   --query-gpu=name,compute_cap,driver_version`; by default this\n"
        "                   machine's GPUs\n"
        "  --driver V       a CUDA version (12.2), a driver version (535.104.05), 'any', or a "
        "list\n"
        "                   such as '535;580'; by default the file's column, or this machine's\n"
        "  --python PATH    check all that this interpreter or environment can import\n"
        "  -r FILE          check what a lock file, requirements file or project would install;\n"
        "                   this downloads, and takes --platform, --python-version, --extra and\n"
        "                   --max-download as `kimg fix` does\n"
        "  --ignore GLOB    only warn about files or packages that match\n"
        "  --strict         every unit must fit, warnings fail, and so does a PATH without\n"
        "                   device code\n"
        "  --require R      cubin (no JIT on these GPUs) or ptx (code for future GPUs)\n"
        "  --baseline OLD   fail if a GPU that OLD ran on is lost or falls to JIT, or if a later\n"
        "                   driver is needed; OLD is a PATH or a file of `kimg list --json`, and\n"
        "                   no --device is needed\n"
        "  --quick          judge from headers, and do not look for damage\n"
        "  --jit            forecast what KIMG_POLICY=jit would save of each failing file\n"
        "  --ptx-only       the same for every file, as if none of its cubins fitted\n"
        "  --files          a row for each file, and not for each package\n" FORMAT_HELP "\n"
        "Exit status: 0 it runs, 1 it does not or a gate fails, 2 could not tell (no device code,\n"
        "or a file is unreadable or damaged).\n",
    .run = run_check,
};
