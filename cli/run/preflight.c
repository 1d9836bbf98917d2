#include "cli/run/preflight.h"

#include "base/io.h"
#include "cli/check/check_files.h"
#include "cli/check/check_output.h"
#include "cli/devices/machine.h"
#include "cli/run/command_files.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/report_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The output of a preflight that fails: text for people, and report lines. */
struct preflight_failure {
    struct text text, lines;
};

/* Warns of what a preflight of `command` could not judge. */
static void warn_of_doubts(const struct check *check, const char *command)
{
    if (check->answer != CHECK_FAILS && !check->found_code)
        command_complain("warning: the preflight found no device code to check in %s", command);
    for (size_t i = 0; i < check->row_count; i += check->device_count) {
        const struct check_row *row = &check->rows[i];
        if (check_row_level(row) == LEVEL_UNKNOWN)
            command_complain("warning: the preflight could not judge %s (%s)", row->file->path,
                             verdict_name(row->verdict.kind));
    }
}

static void add_line(struct preflight_failure *failure, const struct diagnosis *diagnosis)
{
    AUTO(text) members = {0};
    json_put_diagnosis(&members, diagnosis);
    report_line_diagnosis(&failure->lines, true, "preflight", &members);
}

static void explain_no_gpu(struct preflight_failure *failure, const struct machine *machine)
{
    struct diagnosis diagnosis;
    if (diagnosis_of_machine(machine, &diagnosis)) {
        diagnosis_text(&failure->text, &diagnosis, (struct text_style){.error = true});
        add_line(failure, &diagnosis);
    } else {
        add_message(&failure->text, "the driver shows no GPU; see kimg doctor");
    }
}

static void check_command_files(struct preflight_failure *failure,
                                const struct preflight *preflight, const struct machine *machine)
{
    AUTO(inputs) inputs = {0};
    bool starts_directly = command_files_add(preflight->command, preflight->owner, &inputs);
    AUTO(check_run)
    run = {
        .check = {machine->devices, machine->device_count, preflight->ignored,
                  .ignored_count = preflight->ignored_count, .is_preflight = true},
        .inputs = {inputs.paths, inputs.count, NULL},
        /* Missing libraries count only without a launcher, which may set another library path. */
        .started_count = starts_directly,
    };
    inputs_begin();
    check_files(&run);
    if (run.check.answer == CHECK_FAILS)
        check_text(&failure->text, &run.check, false);
    for (size_t i = 0; i < run.check.row_count; i++) {
        if (check_row_level(&run.check.rows[i]) == LEVEL_FAILURE)
            add_line(failure, &run.check.rows[i].diagnosis);
    }
    warn_of_doubts(&run.check, preflight->command[0]);
}

/* This runs in the child, which exits straight afterwards and so frees nothing. */
static enum status examine(const struct preflight *preflight)
{
    struct machine machine;
    machine_init(&machine);
    struct preflight_failure failure = {0};
    if (machine.device_count)
        check_command_files(&failure, preflight, &machine);
    else
        explain_no_gpu(&failure, &machine);
    if (!failure.text.length)
        return STATUS_YES;

    const struct settings *settings = &preflight->settings;
    bool stops = preflight_failure_stops(settings->policy, machine.device_count);
    if (!stops)
        add_message(&failure.text, "going on, since KIMG_POLICY=jit may rescue this code");
    if (stops && settings->termination_log)
        termination_log_write(settings->termination_log, &failure.text, &failure.text);
    if (stops && settings->report_folder && failure.lines.length)
        report_file_append(settings->report_folder, &failure.lines, &failure.text);
    write_quietly(STDERR_FILENO, failure.text.bytes, failure.text.length);
    return stops ? STATUS_NO : STATUS_YES;
}

static void leave(int number)
{
    _exit(128 + number);
}

/* Returns the child's wait status, or -1. */
static int run_child(const struct preflight *preflight)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit((int)examine(preflight));
    }
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    return status;
}

bool preflight_passes(const struct preflight *preflight)
{
    /* PID 1 gets only the signals that it handles, and an ignored SIGCHLD loses the status. */
    static const int signals[] = {SIGCHLD, SIGTERM, SIGINT};
    struct sigaction before[sizeof signals / sizeof *signals];
    size_t count = getpid() == 1 ? sizeof signals / sizeof *signals : 1;
    for (size_t i = 0; i < count; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = i ? leave : SIG_DFL}, &before[i]);
    int status = run_child(preflight);
    for (size_t i = 0; i < count; i++)
        sigaction(signals[i], &before[i], NULL);

    int answer = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_UNKNOWN;
    if (answer == STATUS_NO)
        command_complain("stopping with status %d before the command starts (--ignore GLOB passes "
                         "over what it does not use)",
                         preflight->settings.exit_code);
    else if (answer != STATUS_YES)
        command_complain("warning: the preflight did not finish; going on");
    return answer != STATUS_NO;
}
