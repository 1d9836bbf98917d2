#include "base/files.h"
#include "cli/common/alloc.h"
#include "cli/common/shim_file.h"
#include "cli/input/program.h"
#include "cli/run/preflight.h"
#include "probe/binary/elf.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
};

/* Warns if the shim cannot take effect in `program`. `shim` is its path, or NULL if not found. */
static void warn_of_preload(const struct program *program, const char *shim, bool can_preload)
{
    static const char *const reasons[PROGRAM_FOREIGN + 1] = {
        [PROGRAM_STATIC] = "is statically linked",
        [PROGRAM_MUSL] = "is built for musl",
        [PROGRAM_PRIVILEGED] = "is set-user-ID, set-group-ID or has file capabilities",
        [PROGRAM_FOREIGN] = "is built for another kind of processor",
    };
    if (reasons[program->kind])
        command_complain("warning: %s %s, so the shim cannot take effect in it", program->path,
                         reasons[program->kind]);
    if (!shim)
        command_complain("warning: " SHIM_FILE_NAME " is neither beside kimg nor in ../lib; going "
                         "on without the shim");
    else if (!can_preload)
        command_complain("warning: LD_PRELOAD cannot express the path %s; going on without the "
                         "shim (install it under a path with no blank, colon or $)",
                         shim);
}

static void set(const char *name, const char *value)
{
    if (setenv(name, value ? value : "", 1) != 0)
        exit_out_of_memory();
}

static void set_setting(enum setting setting, const char *value)
{
    set(setting_info(setting)->name, value);
}

/* Returns whether --preflight was given. */
static bool read_arguments(int argc, char **argv, struct preflight *ret)
{
    static const struct option options[] = {
        {"policy", required_argument, NULL, 'p'},
        {"report", required_argument, NULL, 'r'},
        {"record", no_argument, NULL, 'R'},
        {"termination-log", optional_argument, NULL, 't'},
        {"preflight", no_argument, NULL, 'P'},
        {"ignore", required_argument, NULL, 'i'},
        {0},
    };
    const struct command *self = &run_command;
    bool preflight = false;
    enum policy policy;
    for (int option; (option = command_next_option(self, argc, argv, "+", options)) != -1;) {
        if (option == 'p') {
            if (!policy_parse(optarg, &policy))
                command_refuse(self, "--policy: '%s' is not %s", optarg,
                               setting_info(SETTING_POLICY)->valid);
            set_setting(SETTING_POLICY, policy_name(policy));
        } else if (option == 'r') {
            set_setting(SETTING_REPORT, optarg);
        } else if (option == 'R') {
            set_setting(SETTING_RECORD, "1");
        } else if (option == 't') {
            set_setting(SETTING_TERMINATION_LOG, optarg ? optarg : "/dev/termination-log");
        } else if (option == 'i') {
            APPEND_OR_EXIT(ret->ignored, ret->ignored_count, optarg);
        } else {
            preflight = true;
        }
    }
    if (optind == argc)
        command_refuse(self, "give a command to run");
    ret->command = argv + optind;
    return preflight;
}

/*
 * Passes the paths on as absolute ones, so that processes in other folders agree. The report folder
 * is created now, so that `kimg report` can tell a healthy run's empty folder from a mistyped one.
 */
static void prepare_output_paths(const struct settings *settings)
{
    if (settings->termination_log)
        set_setting(SETTING_TERMINATION_LOG, settings->termination_log);
    const char *folder = settings->report_folder;
    if (!folder)
        return;
    set_setting(SETTING_REPORT, folder);
    AUTO_FREE char *inside = or_exit(string_printf("%s/", folder));
    make_parent_folders(inside, 0777);
    if (access(inside, W_OK) != 0)
        command_complain("warning: reports cannot be written to %s: %s", folder, strerror(errno));
}

/* The shim goes first, so that it sees a preloaded CUDA library too, and replaces other copies. */
static void add_to_preload(const char *shim)
{
    const char *before = getenv("LD_PRELOAD");
    char *entries = or_exit(strdup(before ? before : ""));
    AUTO(text) list = {0};
    char *rest, *entry = strtok_r(entries, " :", &rest);
    /* AddressSanitizer insists on coming first. */
    if (entry && strstr(path_name(entry), "asan")) {
        text_printf(&list, "%s:", entry);
        entry = strtok_r(NULL, " :", &rest);
    }
    text_add(&list, shim);
    for (; entry; entry = strtok_r(NULL, " :", &rest)) {
        if (strcmp(path_name(entry), SHIM_FILE_NAME) != 0)
            text_printf(&list, ":%s", entry);
    }
    set("LD_PRELOAD", or_exit(list.failed ? NULL : list.bytes));
    free(entries);
}

static bool is_asan(UNUSED const void *context, const char *name)
{
    return string_starts(name, "libasan.so.");
}

/* A program that links AddressSanitizer would refuse to start behind any preloaded library. */
static void allow_preload_before_asan(const char *path)
{
    AUTO_FREE char *asan = elf_dynamic_find(path, DT_NEEDED, is_asan, NULL);
    AUTO_FREE char *options =
        or_exit(string_printf("verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""));
    if (asan)
        set("ASAN_OPTIONS", options);
}

static void preload(const char *command)
{
    AUTO(program) program;
    program_init(command, &program);
    AUTO_FREE char *shim = shim_file_find();
    bool can_preload = shim && shim_file_can_be_preloaded(shim);
    warn_of_preload(&program, shim, can_preload);
    /* A static launcher gets the shim too, since it may start programs that the shim can enter. */
    if (can_preload && program.kind != PROGRAM_MUSL) {
        add_to_preload(shim);
        if (program.kind == PROGRAM_DYNAMIC)
            allow_preload_before_asan(program.path);
    }
}

static int run(int argc, char **argv)
{
    struct preflight plan = {.owner = &run_command};
    bool preflight = read_arguments(argc, argv, &plan);
    settings_init(&plan.settings);
    prepare_output_paths(&plan.settings);
    bool passes = !preflight || preflight_passes(&plan);
    free(plan.ignored);
    settings_deinit(&plan.settings);
    if (!passes)
        return plan.settings.exit_code;
    preload(plan.command[0]);
    execvp(plan.command[0], plan.command);
    int error = errno;
    command_complain("cannot run %s: %s", plan.command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a command under the shim",
    .usage = "[--policy P] [--report DIR] [--record] [--termination-log[=FILE]] [--preflight] "
             "[--ignore GLOB]... -- COMMAND...",
    .help =
        "Becomes COMMAND, with the shim added to LD_PRELOAD. The process ID, the signals and\n"
        "the exit status are the command's own; 127 if it is not found.\n\n"
        "  --policy P       abort (stop after a fatal failure), raise (add the diagnosis to the\n"
        "                   program's own error), strict (stop after any failure), report\n"
        "                   (only print) or jit (rescue through PTX); by default the program\n"
        "                   gets its error and goes on, and then ends with status 78\n"
        "  --report DIR     also write each diagnosis there, for kimg report\n"
        "  --record         record the kernels that are launched, for kimg report --device\n"
        "  --termination-log[=FILE]\n"
        "                   copy a fatal diagnosis to FILE, or to /dev/termination-log\n"
        "  --preflight      first check the command, its libraries and its Python's packages\n"
        "                   against the GPUs present, and if they cannot run, exit with\n"
        "                   KIMG_EXIT_CODE (78)\n"
        "  --ignore GLOB    files or packages that must not stop the preflight\n",
    .run = run,
};
