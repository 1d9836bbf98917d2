#include "base/io.h"
#include "base/string.h"
#include "cli/check/check_files.h"
#include "cli/check/check_output.h"
#include "cli/check/project/summary_store.h"
#include "cli/check/rules/gate/gates.h"
#include "cli/common/alloc.h"
#include "cli/common/ci_report.h"
#include "cli/devices/device_options.h"
#include "cli/input/input_options.h"
#include "cli/input/summary/stored_listing.h"

#include <strings.h>
#include <unistd.h>

struct check_options {
    struct check_run run; /* as far as its caller sets it */
    struct project_request project;
    struct device_list devices;
    struct driver_list drivers;
    struct words ignored;
    const char *driver_value, *format_value;
    enum format format;
};

/* Says that no device code was found, where inputs_end took another file for some. */
static void complain_of_no_code(const struct check *check)
{
    bool is_untold = false;
    for (size_t i = 0; i < check->row_count; i++)
        is_untold |= check->rows[i].file->result != NULL;
    if (is_untold && !check->found_code && check->answer != CHECK_FAILS)
        command_complain("no CUDA device code was found");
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
            gates->on[GATE_CUBIN] = true;
        else if (length == strlen("ptx") && strncasecmp(at, "ptx", length) == 0)
            gates->on[GATE_PTX] = true;
        else
            command_refuse(command, "--require: '%s' is not cubin or ptx", value);
        at += length + strspn(at + length, ",; ");
    } while (*at);
}

static void take_option(int option, struct check_options *ret)
{
    const struct command *self = &check_command;
    struct check *check = &ret->run.check;
    if (option == 'd')
        devices_add(&ret->devices, self, optarg);
    else if (option == 'D')
        drivers_set(&ret->drivers, self, take_last("driver", &ret->driver_value, optarg));
    else if (option == 'p')
        inputs_add_python(&ret->run.inputs, self, optarg);
    else if (option == 'i')
        words_add(&ret->ignored, "%s", optarg);
    else if (option == 'R')
        require(&check->gates, self, optarg);
    else if (option == 'b')
        take_last("baseline", &check->gates.baseline, optarg);
    else if (option == 'F' || option == 'j')
        ret->format = format_parse(
            self, take_last("format", &ret->format_value, option == 'F' ? optarg : "json"));
    project_request_take(&ret->project, self, option, optarg);
    ret->run.forecast |= option == 'J' || option == 'P';
    ret->run.ptx_only |= option == 'P';
    check->quick |= option == 'q';
    check->gates.on[GATE_STRICT] |= option == 's';
    check->gates.on[GATE_BASELINE] |= option == 'b';
    check->by_file |= option == 'f';
}

static void refuse_conflicts(const struct check_options *options)
{
    const struct command *self = &check_command;
    const struct check_run *run = &options->run;
    const char *baseline = run->check.gates.baseline;
    size_t readers = baseline && strcmp(baseline, "-") == 0;
    for (size_t i = 0; i < run->inputs.count; i++)
        readers += strcmp(run->inputs.paths[i], "-") == 0;
    const struct project_request *project = &options->project;
    if (!run->inputs.count && !project->file)
        command_refuse(self, "give a PATH to check, --python or -r");
    if (run->inputs.count && project->file)
        command_refuse(self, "-r stands alone, without a PATH or --python");
    if (!project->file &&
        (project->platform || project->python_version || project->extras.count || project->budget))
        command_refuse(self, "--platform, --python-version, --extra and --max-download need -r");
    if (project->file && run->forecast)
        command_refuse(self, "a forecast needs the files themselves, which -r does not keep");
    if (readers > 1)
        command_refuse(self, "standard input can be read only once");
    if (run->forecast && options->format != FORMAT_TEXT && options->format != FORMAT_JSON)
        command_refuse(self, "a forecast can be written only as text or JSON");
    if (run->forecast && (baseline || run->check.gates.on[GATE_PTX]) && !options->devices.count)
        command_refuse(self, "a forecast beside --baseline or --require ptx needs --device");
    if (run->check.quick && run->forecast)
        command_refuse(self, "a forecast unpacks the PTX, which --quick rules out");
    if (run->check.quick && baseline)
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
        inputs_add(&ret->run.inputs, argv[optind++], NULL);
    refuse_conflicts(ret);
    ret->run.check.by_file &= ret->format == FORMAT_TEXT;
    ret->run.check.ignored = ret->ignored.items;
    ret->run.check.ignored_count = ret->ignored.count;
}

/* `file` is the baseline itself or a file in it. */
__attribute__((noreturn)) static void refuse_baseline(const char *path, const char *file,
                                                      const char *why)
{
    if (string_starts(file, path))
        command_complain("--baseline %s: %s", file, why);
    else
        command_complain("--baseline %s: %s: %s", path, file, why);
    exit(STATUS_UNKNOWN);
}

/* Exits if any of the files cannot be read, or if none has device code. */
static struct input_file *read_baseline(const char *path)
{
    AUTO(text) why = {0};
    AUTO(inputs) inputs = {0};
    inputs_add(&inputs, path, NULL);
    struct input_file *files = strcmp(path, "-") == 0 || stored_listing_is_at(path)
                                   ? stored_listing_read(path, &why)
                                   : summaries_read(inputs, &release_summaries, false);
    if (why.length)
        refuse_baseline(path, path, text_string(&why));
    bool has_code = false;
    for (const struct input_file *file = files; file; file = file->next) {
        if (file->error)
            refuse_baseline(path, file->path, file->why);
        has_code |= summary_of(file)->code.group_count;
    }
    if (!has_code)
        refuse_baseline(path, path, "it has no CUDA device code to compare with");
    return files;
}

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

/* This machine is not asked for GPUs if the gates can do without. The list never stays empty. */
static void choose_devices(struct device_list *list, const struct driver_list *drivers,
                           struct gates *gates)
{
    gates->compares_named_gpus = list->count > 0;
    gates->oldest_driver = oldest_of(drivers);
    bool needs_gpus = gates->on[GATE_STRICT] || gates->on[GATE_CUBIN];
    gates->without_devices = !list->count && !needs_gpus && gates_are_on(gates);
    /* Files are still judged for one GPU, because that is how damage comes to light. */
    if (gates->without_devices) {
        device_list_add(list, &FUTURE_GPU);
        return;
    }
    bool follows_baseline = gates->baseline && !list->count;
    for (unsigned arch = 1; follows_baseline && arch < FUTURE_ARCH; arch++) {
        if (release_was_built_for(gates->old, arch))
            device_list_add(list, &(struct device){.index = -1, .arch = arch});
    }
    if (follows_baseline && !list->count)
        command_refuse(&check_command,
                       "the baseline's files have no GPU in common, so give --device");
    if (!follows_baseline || drivers->count)
        devices_pair(list, drivers, &check_command);
}

static void add_result(struct text *out, const struct check *check, enum format format)
{
    if (format == FORMAT_TEXT) {
        check_text(out, check, terminal_wants_colour(STDOUT_FILENO));
    } else if (format == FORMAT_JSON) {
        check_json(out, check);
    } else {
        AUTO(ci_report) report;
        check_ci_report(check, &report);
        format_ci_report(out, format, &report);
    }
}

/* Applies the gates to a check that has run, prints the result and returns the status. */
static enum status conclude(struct check_run *run, enum format format)
{
    static const enum status statuses[] = {
        [CHECK_RUNS] = STATUS_YES, [CHECK_FAILS] = STATUS_NO, [CHECK_CANNOT_TELL] = STATUS_UNKNOWN};
    gates_conclude(&run->check, &run->scan);
    inputs_end(run->scan.files);
    complain_of_no_code(&run->check);
    struct text out = {0};
    add_result(&out, &run->check, format);
    command_print(&out);
    gates_deinit(&run->check.gates);
    return statuses[run->check.answer];
}

static enum status check_paths(const struct check_options *options)
{
    AUTO(check_run) run = options->run;
    /* If the GPUs were only named, the programs are to run on another machine. */
    run.started_count = run.check.devices->index >= 0 ? run.inputs.count : 0;
    run.advance = inputs_begin();
    check_files(&run);
    return conclude(&run, options->format);
}

static enum status check_project(const struct check_options *options)
{
    AUTO(project) project;
    AUTO(summary_store)
    store = {&project, .base = project_open(&options->project, &options->devices, &project)};
    summary_store_load_all(&store);
    AUTO(text) target = {0};
    describe_project_options(&target, &options->project);
    AUTO(package_check) judged = {.run = options->run};
    judged.run.check.project_options = text_string(&target);
    check_packages(&store, store.base->packages, &judged);
    return conclude(&judged.run, options->format);
}

static int run_check(int argc, char **argv)
{
    struct check_options options = {0};
    read_arguments(argc, argv, &options);
    struct check *check = &options.run.check;
    if (check->gates.baseline)
        check->gates.old = read_baseline(check->gates.baseline);
    choose_devices(&options.devices, &options.drivers, &check->gates);
    check->devices = options.devices.devices;
    check->device_count = options.devices.count;
    enum status status = options.project.file ? check_project(&options) : check_paths(&options);
    summaries_free(check->gates.old);
    inputs_deinit(&options.run.inputs);
    project_request_deinit(&options.project);
    words_deinit(&options.ignored);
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
