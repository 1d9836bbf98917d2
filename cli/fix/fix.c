#include "cli/fix/fix.h"

#include "cli/check/rules/machine_faults.h"
#include "cli/devices/device_options.h"
#include "cli/input/windows_python.h"
#include "report/diagnosis_text.h"

static void use_windows_python(struct project_request *project, struct windows_python *windows)
{
    if (!project->python || !windows_python_find(project->python, windows))
        return;
    project->platform = project->platform ?: windows->platform;
    project->python_version = project->python_version ?: windows->version;
    project->shown_python = windows->program;
    words_add_all(&project->sites, &windows->folders);
}

static void refuse_conflicts(const struct fix_request *request)
{
    const struct command *self = &fix_command;
    const struct project_request *project = &request->project;
    if (project->file && project->requirements.count)
        command_refuse(self, "give either -r or requirements");
    if (request->apply && project->requirements.count)
        command_refuse(self,
                       "--apply mends a project or an environment, and not named requirements");
    if (request->apply && project->sites.count)
        command_refuse(self, "--apply cannot run that Python here");
}

static void read_arguments(int argc, char **argv, struct fix_request *request,
                           struct windows_python *windows)
{
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"driver", required_argument, NULL, 'D'},
        {"python", required_argument, NULL, 'p'},
        {"apply", no_argument, NULL, 'a'},
        {"alternatives", no_argument, NULL, 'A'},
        {"json", no_argument, NULL, 'j'},
        {"format", required_argument, NULL, 'f'},
        {"from", required_argument, NULL, 'F'},
        PROJECT_OPTIONS,
        {0},
    };
    const struct command *self = &fix_command;
    struct driver_list drivers = {0};
    for (int option; (option = command_next_option(self, argc, argv, "d:r:", options)) != -1;) {
        if (option == 'd')
            devices_add(&request->devices, self, optarg);
        else if (option == 'D')
            drivers_set(&drivers, self, optarg);
        else if (option == 'p' && request->project.python)
            command_refuse(self, "--python: give one environment at a time");
        else if (option == 'p')
            request->project.python = optarg;
        else if (option == 'F')
            request->from = optarg;
        else if (option == 'f' || option == 'j')
            request->format = format_parse(self, option == 'f' ? optarg : "json");
        project_request_take(&request->project, self, option, optarg);
        request->apply |= option == 'a';
        request->alternatives |= option == 'A';
    }
    while (optind < argc)
        words_add(&request->project.requirements, "%s", argv[optind++]);
    request->arguments = argv + 1;
    if (request->format > FORMAT_JSON && (request->format != FORMAT_MARKDOWN || !request->from))
        command_refuse(self, "--format: it is text or json, and markdown needs --from");
    use_windows_python(&request->project, windows);
    refuse_conflicts(request);
    if (request->from)
        fix_read_report(request, &drivers);
    else
        devices_pair(&request->devices, &drivers, self);
}

/* Returns false, after saying why, if a named driver cannot run its GPU at all. */
static bool drivers_suit(const struct device_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct diagnosis fault = driver_fault_of(&list->devices[i]);
        if (fault.cause == CAUSE_NONE)
            continue;
        struct text text = {0};
        diagnosis_text(&text, &fault, (struct text_style){.error = true});
        add_message(&text, "no release of any package mends this");
        command_print_error(&text);
        return false;
    }
    return true;
}

static int run_fix(int argc, char **argv)
{
    struct fix_request request = {.command = &fix_command};
    AUTO(windows_python) windows = {0};
    read_arguments(argc, argv, &request, &windows);
    struct fix_answer answer = {&request, .project.path = ""};
    enum status status = STATUS_NO;
    struct text out = {0};
    if (drivers_suit(&request.devices)) {
        fix_open(&request, &answer);
        if (request.from)
            fix_search_report(&request, &answer);
        else
            fix_search(&answer);
        status = fix_status(&answer);
        if (request.from && request.format != FORMAT_JSON)
            fix_report_text(&out, &request, &answer);
        else if (request.format != FORMAT_JSON)
            fix_text(&out, &answer);
        command_print(&out);
    }
    bool applies = request.apply && answer.plan;
    if (applies)
        status = fix_apply(&answer, &out);
    if (request.format == FORMAT_JSON) {
        command_print_error(&out);
        fix_json(&out, &answer, applies && status == STATUS_YES);
    }
    command_print(&out);
    fix_answer_deinit(&answer);
    project_request_deinit(&request.project);
    words_deinit(&request.first);
    bug_report_deinit(&request.report);
    return (int)status;
}

const struct command fix_command = {
    .name = "fix",
    .summary = "Find the change that makes a project's packages run on a GPU",
    .usage = "[--device D]... [--driver V] [--apply] [--json] [OPTION]... "
             "[-r FILE | --python PATH | --from FILE | REQUIREMENT...]",
    .help =
        "Has the project's own tool resolve other releases of the packages that fail, and judges\n"
        "their files as `kimg check` does. It runs no package's code, and without --apply changes\n"
        "nothing. By default it takes the project of this folder, or else the active "
        "environment.\n\n"
        "  -r FILE               a lock file, a requirements file or another project file\n"
        "  --python PATH         an interpreter or environment; one for Windows is only read\n"
        "  --from FILE           somebody else's bug report, which options override\n"
        "  REQUIREMENT           such as torch==2.5.1, or a wheel; nothing has to be installed\n"
        "  -d, --device D        as for `kimg check`; by default this machine's GPUs\n"
        "  --driver V            as for `kimg check`; by default this machine's\n"
        "  --apply               make the change, and check the result\n"
        "  --alternatives        go on after the first fix\n"
        "  --platform P          another machine's, such as win_amd64 or linux_aarch64\n"
        "  --python-version V    another machine's, such as 3.12\n"
        "  --extra NAME          an extra of the project that counts too\n"
        "  --max-download SIZE   stop before more is downloaded; by default 5GB\n"
        "  --format F            text, json, or with --from markdown, a reply to post\n"
        "  --json                the same as --format json\n\n"
        "Exit status: 0 a fix was verified or nothing needs one, 1 none was found, 2 could not "
        "tell.\n",
    .run = run_fix,
};
