#include "base/files.h"
#include "base/text.h"
#include "cli/common/alloc.h"
#include "cli/fix/fix.h"
#include "cli/fix/rules/package_facts.h"
#include "policy/diagnosis/remedy.h"

#include <errno.h>

/*
 * cmd and PowerShell both read double quotes, but PowerShell runs no program whose name starts with
 * one. A word that either would expand there is written for PowerShell alone.
 */
static void add_windows_word(struct text *out, const char *word, bool is_program)
{
    const char *quote = strpbrk(word, "\"$`%") ? "'" : "\"";
    if (*word && !word[strspn(word, PACKAGE_NAME_CHARACTERS "+=:/\\")])
        quote = "";
    int start = is_program && strchr(word, '\\') ? (int)strcspn(word, "\\") + 1 : 0;
    text_printf(out, "%.*s%s", start, word, quote);
    AUTO(text) rest = {0};
    for (word += start; *word; word++)
        text_printf(&rest, "%c%s", *word, *word == '\'' && *quote == '\'' ? "'" : "");
    text_add_safe(out, text_string(&rest));
    text_add(out, quote);
}

/* Windows' own PowerShell has no &&, so its commands get a line each. */
static void describe_commands(struct text *out, bool is_windows, const json_t *commands)
{
    for (size_t i = 0; i < json_array_size(commands); i++) {
        json_t *command = json_array_get(commands, i), *words = json_object_get(command, "words");
        const char *name;
        json_t *value;
        text_add(out, !i ? "" : is_windows ? "\n" : " && ");
        json_object_foreach(json_object_get(command, "variables"), name, value) {
            text_printf_safe(out, "%s=", name);
            shell_add_word(out, json_string_value(value));
            text_add(out, " ");
        }
        for (size_t j = 0; j < json_array_size(words); j++) {
            text_add(out, j ? " " : "");
            if (is_windows)
                add_windows_word(out, json_text_at(words, j), j == 0);
            else
                shell_add_word(out, json_text_at(words, j));
        }
    }
}

void describe_plan_steps(struct text *out, const struct project *project, const json_t *plan)
{
    const json_t *commands = json_object_get(plan, "commands");
    bool is_elsewhere = strcmp(json_text_of(plan, "folder"), ".") != 0 && json_array_size(commands);
    if (is_elsewhere) {
        text_add(out, "(cd ");
        shell_add_word(out, json_text_of(plan, "folder"));
        text_add(out, " && ");
    }
    /* A project's files are here, so its commands run here too. */
    describe_commands(out, project->is_windows && !*project->path, commands);
    text_add(out, is_elsewhere ? ")" : "");
}

void describe_plan_command(struct text *out, const struct fix_answer *answer)
{
    if (!json_flag_of(answer->plan, "edits") || answer->request->apply) {
        describe_plan_steps(out, &answer->project, answer->plan);
        return;
    }
    /* Only kimg itself makes its edits, so the command is this run again. */
    shell_add_word(out, program_invocation_name);
    text_add(out, " fix --apply");
    for (char **argument = answer->request->arguments; *argument; argument++) {
        if (string_matches_any("--json --apply", *argument))
            continue;
        text_add(out, " ");
        shell_add_word(out, *argument);
    }
}

/* Returns the package's own setting if that is a variable, and otherwise one that nvcc reads. */
static const struct build_flag *variable_for(const struct package_file *file, bool uses_torch)
{
    static const struct build_flag of_nvcc = {
        "", "", NOTATION_GENCODE, " ", "NVCC_APPEND_FLAGS=\"", "\""};
    struct package package = {0};
    snprintf(package.name, sizeof package.name, "%s", file->name);
    const struct build_flag *flag = build_flag_for(&package, NULL, uses_torch);
    return *flag->before >= 'A' && *flag->before <= 'Z' ? flag : &of_nvcc;
}

const char *rebuild_command(struct fix_answer *answer, const struct package_file *package)
{
    struct project *project = &answer->project;
    const struct device_list *list = project->devices;
    struct cuda_range range = cuda_range_for(project);
    const struct package_file *torch =
        names_have(package->requires, "torch")
            ? package_files_find(answer->resolution->packages, "torch", false)
            : NULL;
    const struct build_flag *flag = variable_for(package, torch);
    const json_t *commands;
    if (project->is_windows || (range.highest && range.lowest > range.highest) ||
        !build_flag_target(flag, list->devices->arch) ||
        project_ask(project, &commands, "rebuild", "{sI}", "package", package->id) != REPLY_OK ||
        !json_array_size(commands))
        return NULL;
    struct text out = {0};
    /* torch refuses to build an extension with another major release of CUDA than its own. */
    struct package_fit fit = {0};
    if (torch && judge_package(answer, torch, &fit, NULL))
        fit.cuda = package_cuda_of_version(torch->version) ?: fit.cuda;
    if (fit.cuda) {
        range = (struct cuda_range){fit.cuda, fit.cuda};
        AUTO_FREE char *home =
            or_exit(string_printf("/usr/local/cuda-%s", version_label(fit.cuda).text));
        if (path_exists(home, "bin/nvcc"))
            text_printf(&out, "CUDA_HOME=%s ", home);
    }
    struct diagnosis gpus = {
        .device = list->devices, .devices = list->devices, .device_count = list->count};
    text_add(&out, torch ? "FORCE_CUDA=1 " : "");
    describe_build_setting(&out, &gpus, flag, 0, 0);
    text_add(&out, " ");
    describe_commands(&out, false, commands);
    describe_cuda_range(&out, "  # with the nvcc of", range.lowest, range.highest);
    return project_own(project, out.failed ? NULL : out.bytes);
}
