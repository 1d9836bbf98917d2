#include "base/cli/alloc.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/preflight.h"
#include "cli/shim_file.h"
#include "policy/diagnosis/action.h"
#include "probe/cli/program.h"
#include "probe/machine/library.h"
#include "report/report_file.h"

#include <errno.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    NEWEST_ASAN = 12,
};

static const char *const obstacles[PROGRAM_FOREIGN + 1] = {
    [PROGRAM_STATIC] = "is statically linked",
    [PROGRAM_MUSL] = "is built for musl",
    [PROGRAM_PRIVILEGED] = "is set-user-ID, set-group-ID or has file capabilities",
    [PROGRAM_FOREIGN] = "is built for another kind of processor",
};

static void set(const char *name, const char *value)
{
    if (setenv(name, value ? value : "", 1) != 0)
        exit_out_of_memory();
}

/* True for --preflight. */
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
                command_refuse(self, "--policy: '%s' is not abort, strict, report or jit", optarg);
            set("KIMG_POLICY", policy_name(policy));
        } else if (option == 'r') {
            set("KIMG_REPORT", optarg);
        } else if (option == 'R') {
            set("KIMG_RECORD", "1");
        } else if (option == 't') {
            set("KIMG_TERMINATION_LOG", optarg ? optarg : "/dev/termination-log");
        } else if (option == 'i') {
            GROW_OR_EXIT(ret->ignored, ret->ignored_count);
            ret->ignored[ret->ignored_count++] = optarg;
        } else {
            preflight = true;
        }
    }
    if (optind == argc)
        command_refuse(self, "give a command to run");
    ret->command = argv + optind;
    return preflight;
}

/* So that processes which start in other folders agree. Returns the value, or NULL. */
static const char *make_absolute(const char *name)
{
    const char *value = getenv(name);
    char *here = value && *value && *value != '/' ? getcwd(NULL, 0) : NULL;
    if (here) {
        char *path = or_exit(string_printf("%s/%s", here, value));
        set(name, path);
        free(path);
        free(here);
    }
    return value && *value ? getenv(name) : NULL;
}

/* The folder of a healthy run is empty, which `kimg report` can tell from a mistyped one. */
static void prepare_outlets(void)
{
    make_absolute("KIMG_TERMINATION_LOG");
    const char *folder = make_absolute("KIMG_REPORT");
    if (!folder)
        return;
    char *inside = or_exit(string_printf("%s/", folder));
    make_parent_folders(inside, 0777);
    if (access(inside, W_OK) != 0)
        command_complain("warning: reports cannot be written to %s: %s", folder, strerror(errno));
    free(inside);
}

/* The shim goes first, so that it sees a preloaded CUDA library too, and replaces other copies. */
static void add_to_preload(const char *shim)
{
    const char *before = getenv("LD_PRELOAD");
    char *entries = or_exit(strdup(before ? before : "")), *rest = NULL;
    struct text list = {0};
    char *entry = strtok_r(entries, " :", &rest);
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
    text_deinit(&list);
    free(entries);
}

/* A program that links AddressSanitizer would refuse to start behind any preloaded library. */
static void appease_sanitizer(const char *path)
{
    for (int version = 0; version <= NEWEST_ASAN; version++) {
        char name[32];
        snprintf(name, sizeof name, "libasan.so.%d", version);
        if (!library_is_needed_by(name, path))
            continue;
        const char *before = getenv("ASAN_OPTIONS");
        char *options = or_exit(string_printf("verify_asan_link_order=0:%s", before ? before : ""));
        set("ASAN_OPTIONS", options);
        free(options);
    }
}

static void preload(const char *command)
{
    struct program program;
    program_init(command, &program);
    char *shim = shim_file_find();
    if (obstacles[program.kind])
        command_complain("warning: %s %s, so the shim cannot take effect in it", program.path,
                         obstacles[program.kind]);
    if (!shim) {
        command_complain("warning: " SHIM_FILE_NAME " is neither beside kimg nor in ../lib; going "
                         "on without the shim");
    } else if (!shim_file_can_be_preloaded(shim)) {
        command_complain("warning: LD_PRELOAD cannot express the path %s; going on without the "
                         "shim (install it under a path with no blank, colon or $)",
                         shim);
    } else if (program.kind != PROGRAM_MUSL) {
        /* A static launcher may well start programs that the shim can enter. */
        add_to_preload(shim);
        if (program.kind == PROGRAM_DYNAMIC)
            appease_sanitizer(program.path);
    }
    free(shim);
    program_deinit(&program);
}

static int stop(void)
{
    struct settings settings;
    settings_init(&settings);
    int status = settings.exit_code;
    settings_deinit(&settings);
    command_complain("stopping with status %d before the command starts (--ignore GLOB passes "
                     "over what it does not use)",
                     status);
    return status;
}

static int run(int argc, char **argv)
{
    struct preflight plan = {0};
    bool preflight = read_arguments(argc, argv, &plan);
    prepare_outlets();
    bool passes = !preflight || preflight_passes(&plan);
    free(plan.ignored);
    if (!passes)
        return stop();
    preload(plan.command[0]);
    execvp(plan.command[0], plan.command);
    int error = errno;
    command_complain("cannot run %s: %s", plan.command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

const struct command run_command = {
    .name = "run",
    .summary = "run a command under the shim",
    .usage = "[--policy P] [--report DIR] [--record] [--termination-log[=FILE]] [--preflight] "
             "[--ignore GLOB]... -- COMMAND...",
    .help = "Becomes COMMAND, with the shim added to LD_PRELOAD. The process ID, the signals and\n"
            "the exit status are the command's own; 127 if it is not found.\n\n"
            "  --policy P       abort (after a fatal failure; the default), strict (after any),\n"
            "                   report (never) or jit (rescue through PTX)\n"
            "  --report DIR     also write each diagnosis there, for kimg report\n"
            "  --record         record the kernels that are launched, for kimg report --device\n"
            "  --termination-log[=FILE]\n"
            "                   copy a fatal diagnosis to FILE, or to /dev/termination-log\n"
            "  --preflight      first check the command, its libraries and its Python's packages\n"
            "                   against the GPUs present, and exit with 78 if they cannot run\n"
            "  --ignore GLOB    files or packages that must not stop the preflight\n",
    .run = run,
};
