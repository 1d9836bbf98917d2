#include "cli/preflight.h"

#include "base/cli/alloc.h"
#include "base/files.h"
#include "base/io.h"
#include "cli/input_options.h"
#include "policy/cli/optional_libraries.h"
#include "probe/cli/machine.h"
#include "probe/cli/program.h"
#include "report/cli/check_output.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/report_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a refusal writes. */
struct objection {
    struct text words, lines;
};

static void add_library(void *inputs, const char *path)
{
    if (!optional_library_of(path_name(path)))
        inputs_add_implied(inputs, path);
}

/* Whether it is a Python. After a launcher such as mpirun, any word may be the real program. */
static bool add_word(struct inputs *inputs, const char *word, bool first)
{
    struct program program;
    program_init(word, &program);
    bool python = program.path && string_starts(path_name(program.path), "python");
    if (python) {
        inputs_add_python(inputs, &run_command, program.path);
    } else if (program.kind != PROGRAM_UNKNOWN && !program.scripted && (first || *word != '-')) {
        inputs_add_implied(inputs, program.path);
        program_each_library(&program, add_library, inputs);
    }
    program_deinit(&program);
    return python;
}

/* What a shell will start cannot be seen, but the active environment is a fair bet. */
static void add_environment_of_shell(struct inputs *inputs, const char *command)
{
    struct program program;
    program_init(command, &program);
    const char *prefix = getenv("VIRTUAL_ENV") ? getenv("VIRTUAL_ENV") : getenv("CONDA_PREFIX");
    if (program.path && string_ends(program.path, "sh") && prefix &&
        path_exists(prefix, "bin/python"))
        inputs_add_python(inputs, &run_command, prefix);
    program_deinit(&program);
}

static void gather(char **command, struct inputs *ret)
{
    bool python = false;
    for (char **word = command; *word && !python; word++)
        python = add_word(ret, *word, word == command);
    if (!python)
        add_environment_of_shell(ret, command[0]);
}

/* A launcher may give the program another library path. */
static bool starts_directly(const char *command, const struct inputs *inputs)
{
    struct program program;
    program_init(command, &program);
    bool direct = inputs->count && program.path && strcmp(inputs->paths[0], program.path) == 0;
    program_deinit(&program);
    return direct;
}

static void add_line(struct objection *refusal, const struct diagnosis *diagnosis)
{
    report_line_begin(&refusal->lines, "diagnosis");
    json_put_bool(&refusal->lines, "fatal", true);
    json_put_string(&refusal->lines, "action", "preflight");
    json_put_diagnosis(&refusal->lines, diagnosis);
    report_line_end(&refusal->lines);
}

static void refuse_machine(struct objection *refusal, const struct machine *machine)
{
    struct diagnosis diagnosis;
    if (diagnosis_of_machine(machine, &diagnosis)) {
        diagnosis_text(&refusal->words, &diagnosis, (struct text_style){.error = true});
        add_line(refusal, &diagnosis);
    } else {
        text_add(&refusal->words, "kimg: the driver shows no GPU; see kimg doctor\n");
    }
}

static void judge(struct objection *refusal, const struct preflight *preflight,
                  const struct machine *machine)
{
    struct inputs inputs = {0};
    gather(preflight->command, &inputs);
    struct check_request request = {
        .paths = inputs.paths,
        .path_count = inputs.count,
        .started_count = starts_directly(preflight->command[0], &inputs),
        .devices = machine->devices,
        .device_count = machine->device_count,
        .ignored = preflight->ignored,
        .ignored_count = preflight->ignored_count,
    };
    inputs_begin();
    struct check check;
    check_init(&request, &check);
    if (check.answer == CHECK_FAILS)
        check_text(&refusal->words, &check, (struct check_style){0});
    else if (!check.found_code)
        command_complain("warning: the preflight found no device code to check in %s",
                         preflight->command[0]);
    for (const struct check_row *row = check.rows; row < check.rows + check.row_count; row++) {
        if (check_row_blocks(row) && verdict_fails(row->verdict.kind))
            add_line(refusal, &row->diagnosis);
        else if (check_row_blocks(row) && row->device == request.devices)
            command_complain("warning: the preflight could not judge %s (%s)", row->file->path,
                             verdict_name(row->verdict.kind));
    }
    check_deinit(&check);
    inputs_deinit(&inputs);
}

static enum status examine(const struct preflight *preflight)
{
    struct machine machine;
    machine_init(&machine);
    struct objection refusal = {0};
    if (machine.device_count)
        judge(&refusal, preflight, &machine);
    else
        refuse_machine(&refusal, &machine);
    if (!refusal.words.length)
        return STATUS_YES;

    const char *policy = getenv("KIMG_POLICY"), *log = getenv("KIMG_TERMINATION_LOG");
    const char *folder = getenv("KIMG_REPORT");
    bool may_be_rescued =
        machine.device_count && policy && strcasecmp(policy, policy_name(POLICY_JIT)) == 0;
    if (may_be_rescued)
        text_add(&refusal.words, "kimg: going on, since KIMG_POLICY=jit may rescue this code\n");
    if (!may_be_rescued && log && *log)
        termination_log_write(log, &refusal.words, &refusal.words);
    if (!may_be_rescued && folder && *folder && refusal.lines.length)
        report_file_append(folder, &refusal.lines, &refusal.words);
    write_quietly(STDERR_FILENO, refusal.words.bytes, refusal.words.length);
    return may_be_rescued ? STATUS_YES : STATUS_NO;
}

static void leave(int number)
{
    _exit(128 + number);
}

/* The child's wait status, or -1. */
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
    if (answer != STATUS_YES && answer != STATUS_NO)
        command_complain("warning: the preflight did not finish; going on");
    return answer != STATUS_NO;
}
