#include "base/string.h"
#include "cli/check/rules/machine_faults.h"
#include "cli/common/alloc.h"
#include "cli/fix/fix.h"
#include "policy/tables/frameworks.h"
#include "report/diagnosis_text.h"
#include "report/installation_text.h"
#include "report/rows.h"

#define DEFAULT_BUDGET 5000000000ULL

/* Whether a fault has the package, so that it is not taken up again. */
static bool is_taken(const struct fix_answer *answer, const char *name)
{
    EACH_ITEM(const struct fault, it, answer->faults, answer->fault_count) {
        if (strcmp(it->name, name) == 0 || (!it->solution_count && words_have(&it->also, name)))
            return true;
    }
    return false;
}

/* A package follows one that it requires, and CUDA's libraries follow their owner. */
static bool follows(const struct package_file *package, const struct package_file *fault)
{
    return package_is_part_of_cuda(package->name) ? names_have(fault->brings, package->name)
                                                  : names_have(package->brings, fault->name);
}

/* Lists the other packages that are known to fail. Nothing is downloaded for that. */
static void add_failing(struct words *names, struct fix_answer *answer, const struct fault *fault)
{
    EACH_PACKAGE(it, answer->resolution->packages) {
        struct package_fit fit;
        if (it != fault->package && it->installed && !is_taken(answer, it->name) &&
            judge_package(answer, it, &fit, NULL) && package_fit_fails(&fit))
            words_add(names, "%s", it->name);
    }
}

static void keep_followers(const struct fix_answer *answer, struct fault *fault)
{
    AUTO(words) failing = fault->also;
    fault->also = (struct words){0};
    EACH_PACKAGE(it, answer->resolution->packages) {
        if (words_have(&failing, it->name) &&
            (fault->solution_count ? package_is_new(it, fault->solutions->resolution->packages)
                                   : follows(it, fault->package)))
            words_add(&fault->also, "%s", it->name);
    }
}

static bool may_seek(const struct fault *fault)
{
    return fault->package && fault->package->origin == ORIGIN_INDEX &&
           cause_depends_on_release(fault->fit.cause) &&
           (fault->fit.cause != CAUSE_CPU_ONLY || fault->package->is_conda ||
            strcmp(fault->name, "torch") == 0);
}

static void add_fault(struct fix_answer *answer, struct fault new)
{
    new.found_in = answer->resolution;
    APPEND_OR_EXIT(answer->faults, answer->fault_count, new);
    struct fault *fault = &answer->faults[answer->fault_count - 1];
    if (!may_seek(fault))
        return;
    add_failing(&fault->also, answer, fault);
    fix_seek(answer, fault);
    keep_followers(answer, fault);
    if (fault->solution_count)
        answer->resolution = fault->solutions->resolution;
}

/* A package that no fix could make useful is not downloaded. */
static bool follows_unmended(const struct fix_answer *answer, const struct package_file *package)
{
    EACH_ITEM(const struct fault, it, answer->faults, answer->fault_count) {
        if (!it->solution_count && it->package && !package->installed &&
            follows(package, it->package))
            return true;
    }
    return false;
}

/* Judges the packages one by one, up to the first fault. Returns false if there is none. */
static bool take_fault_of_package(struct fix_answer *answer)
{
    struct package_files packages = answer->resolution->packages;
    AUTO_FREE const struct package_file **order = packages_in_order(answer, packages);
    for (size_t i = 0; i < packages.count; i++) {
        struct fault fault = {order[i]->name, order[i]->version, .package = order[i]};
        if (is_taken(answer, fault.name) || follows_unmended(answer, order[i]) ||
            !judge_package(answer, order[i], &fault.fit, NULL) || !package_fit_fails(&fault.fit) ||
            !may_seek(&fault))
            continue;
        add_fault(answer, fault);
        return true;
    }
    return false;
}

/* Some faults show only in the whole set, and some are of files that no index can replace. */
static bool take_fault_of_set(struct fix_answer *answer, const struct package_check *whole)
{
    const struct check *check = &whole->run.check;
    EACH_ITEM(const struct check_row, row, check->rows, check->row_count) {
        const struct package *own = row->file->package;
        const struct package_file *package = package_file_owning(whole->packages, row->file);
        const char *name = package ? package->name : own ? own->name : row->file->path;
        if (check_row_level(row) != LEVEL_FAILURE || is_taken(answer, name))
            continue;
        const char *version = package ? package->version : own ? own->version : "";
        struct fault fault = {project_own(&answer->project, strdup(name)),
                              project_own(&answer->project, strdup(version)), .package = package};
        package_fit_add(&fault.fit, row, false);
        struct diagnosis diagnosis = row->diagnosis;
        diagnosis.after_search = true;
        AUTO(text) remedy = {0};
        if (!package && own && own->manager == MANAGER_CONDA && *answer->project.path)
            add_row_printf(&remedy, "no fix", "it is conda's; give --python %s\n",
                           answer->project.prefix);
        else
            diagnosis_first_remedy(&remedy, &diagnosis);
        if (remedy.length && !may_seek(&fault))
            fault.remedy = project_own(&answer->project, strdup(text_string(&remedy)));
        add_fault(answer, fault);
        return true;
    }
    return false;
}

/* Whether the fix brings the row's package without a CUDA library that it links. */
static bool comes_without_library(const struct fix_answer *answer, const struct check_row *row)
{
    const struct package_file *owner = package_file_owning(answer->resolution->packages, row->file);
    return row->missing.count && owner && package_is_new(owner, answer->store.base->packages);
}

/* Makes the last fix bring the libraries that a package lacks. Returns false if nothing changed. */
static bool supply_libraries(struct fix_answer *answer, const struct package_check *whole)
{
    struct solution *last = NULL;
    EACH_ITEM(struct fault, it, answer->faults, answer->fault_count)
        last = it->solution_count ? it->solutions : last;
    EACH_ITEM(const struct check_row, row, whole->run.check.rows, whole->run.check.row_count) {
        const struct package_file *owner = package_file_owning(whole->packages, row->file);
        if (!last || !owner || words_have(&answer->supplied, owner->name) ||
            !comes_without_library(answer, row))
            continue;
        words_add(&answer->supplied, "%s", owner->name);
        const struct resolution *found = fix_seek_libraries(answer, owner, row);
        if (!found)
            continue;
        answer->resolution = last->resolution = found;
        last->release = last->release ? counterpart_of(last->release, found->packages) : NULL;
        return true;
    }
    return false;
}

/* The project may be right already, and only its environment be behind. */
static void take_superseded(struct fix_answer *answer)
{
    EACH_PACKAGE(it, answer->store.base->superseded) {
        struct solution solution = {answer->resolution,
                                    counterpart_of(it, answer->resolution->packages),
                                    .is_judged = true};
        struct fault fault = {it->name, it->version, it, .found_in = answer->resolution};
        if (!judge_package(answer, it, &fault.fit, NULL) || !package_fit_fails(&fault.fit))
            continue;
        words_add(&solution.notes, "the project has this already, and its environment is behind");
        APPEND_OR_EXIT(fault.solutions, fault.solution_count, solution);
        APPEND_OR_EXIT(answer->faults, answer->fault_count, fault);
        return;
    }
}

static void add_notes(const struct fault *fault, struct solution *solution)
{
    bool brings_cuda = false;
    EACH_PACKAGE(it, solution->resolution->packages) {
        if (it == solution->release || !package_is_new(it, fault->found_in->packages))
            continue;
        brings_cuda |= package_is_part_of_cuda(it->name);
        words_add(&solution->brings, "%s==%s", it->name, it->version);
    }
    unsigned old = fault->fit.cuda, cuda = solution->fit.cuda;
    if (solution->fit.warned && solution->release)
        words_add(&solution->notes, "kimg check warns of a part of %s", solution->release->name);
    if (!package_fits_differ_in_cuda(&fault->fit, &solution->fit))
        return;
    if (!brings_cuda)
        words_add(&solution->notes,
                  "it is built for CUDA %s and not %s, so if it loads CUDA's libraries, it needs "
                  "others",
                  version_label(cuda).text, version_label(old).text);
    if (cuda < old || fault->fit.device->driver)
        return;
    AUTO(text) driver = {0};
    describe_driver_for(&driver, cuda < VERSION(11, 0) ? cuda : VERSION(VERSION_MAJOR(cuda), 0));
    words_add(&solution->notes, "it needs %s", text_string(&driver));
}

static void add_with_code(struct words *names, struct fix_answer *answer,
                          struct package_files packages)
{
    AUTO(package_check) judged;
    judge_packages(answer, packages, true, &judged);
    EACH_ITEM(const struct check_row, row, judged.run.check.rows, judged.run.check.row_count) {
        const struct package_file *owner = package_file_owning(packages, row->file);
        if (owner && row->has_code)
            words_add(names, "%s", owner->name);
    }
}

/* Each fix's steps include those of the fixes before it, so the last one's are the answer. */
static void make_plans(struct fix_answer *answer, struct fault *fault,
                       const struct words *with_code)
{
    size_t kept = 0;
    for (size_t i = 0; i < fault->solution_count; i++) {
        struct solution *solution = &fault->solutions[i];
        enum reply reply =
            project_ask(&answer->project, &solution->plan, "plan", "{sI so}", "resolution",
                        solution->resolution->id, "with_code", json_of_words(with_code));
        if (reply != REPLY_OK) {
            fault->trouble = project_reason(&answer->project, reply);
            words_deinit(&solution->notes);
            continue;
        }
        add_notes(fault, solution);
        fault->solutions[kept++] = *solution;
    }
    fault->solution_count = kept;
    answer->plan = kept ? fault->solutions->plan : answer->plan;
}

/* An extension has the binary interface of the packages that it was compiled against. */
static void doubt_extension(struct fix_answer *answer, const struct package_file *extension,
                            const struct words *with_code)
{
    EACH_PACKAGE(it, answer->resolution->packages) {
        if (!names_have(extension->requires, it->name) || it->installed ||
            !words_have(with_code, it->name))
            continue;
        words_add(&answer->doubts, "%s was built against another %s, and needs a rebuild",
                  extension->name, it->name);
        const char *command = rebuild_command(answer, extension);
        if (command)
            words_add(&answer->rebuilds, "%s", command);
        return;
    }
}

static void gather_doubts(struct fix_answer *answer, const struct check *check)
{
    if (answer->stop)
        words_add(&answer->doubts, "%s", answer->stop);
    if (*answer->resolution->doubt)
        words_add(&answer->doubts, "%s", answer->resolution->doubt);
    answer->found_code = check->found_code;
    EACH_ITEM(const struct check_row, row, check->rows, check->row_count) {
        const char *name = row->file->package ? row->file->package->name : row->file->path;
        enum level level = check_row_level(row);
        answer->has_warnings |= level == LEVEL_WARNING;
        if (level == LEVEL_UNKNOWN)
            words_add(&answer->doubts, "%s cannot be judged%s%s", name, row->file->why ? ": " : "",
                      row->file->why ?: "");
        if (comes_without_library(answer, row))
            words_add(&answer->doubts, "%s needs %s, which no package brings", name,
                      row->missing.items[0]);
        else if (level == LEVEL_FAILURE)
            words_add(&answer->doubts, "%s still fails", name);
        else if (row->missing.count)
            words_add(&answer->notes, "%s needs %s from the GPU's machine", name,
                      row->missing.items[0]);
    }
}

static void conclude(struct fix_answer *answer, const struct check *whole)
{
    AUTO(words) with_code = {0};
    add_with_code(&with_code, answer, answer->resolution->packages);
    add_with_code(&with_code, answer, answer->store.base->superseded);
    gather_doubts(answer, whole);
    EACH_ITEM(struct fault, fault, answer->faults, answer->fault_count) {
        make_plans(answer, fault, &with_code);
        if (fault->solution_count)
            continue;
        if (!fault->trouble && fault->package && cause_depends_on_release(fault->fit.cause))
            fault->source_build = rebuild_command(answer, fault->package);
        words_add(&answer->doubts, "%s still fails", fault->name);
    }
    EACH_PACKAGE(it, answer->resolution->packages) {
        if (answer->plan && it->installed && it->built_here && words_have(&with_code, it->name))
            doubt_extension(answer, it, &with_code);
    }
    answer->verified = !answer->doubts.count && answer->found_code;
}

static void refuse_other_processor(const struct fix_answer *answer)
{
    const struct device_list *list = &answer->request->devices;
    EACH_ITEM(const struct device, device, list->devices, list->count) {
        if (!device_comes_with_arm(device) || strcmp(answer->project.machine, "aarch64") == 0)
            continue;
        command_complain("%s comes with an Arm processor, and these packages are for %s; give "
                         "--platform linux_aarch64, or run kimg fix on that machine",
                         device->name, answer->project.machine);
        exit(STATUS_UNKNOWN);
    }
}

static bool is_all_ready(const struct fix_answer *answer)
{
    EACH_PACKAGE(it, answer->resolution->packages) {
        if (!summary_store_has(&answer->store, it))
            return false;
    }
    return true;
}

void fix_open(const struct fix_request *request, struct fix_answer *ret)
{
    *ret = (struct fix_answer){.request = request};
    struct project_request wanted = request->project;
    wanted.mends = true;
    wanted.budget = wanted.budget ?: DEFAULT_BUDGET;
    ret->resolution = project_open(&wanted, &request->devices, &ret->project);
    if (ret->project.trouble)
        words_add(&ret->doubts, "%s", ret->project.trouble);
    refuse_other_processor(ret);
    ret->store = (struct summary_store){&ret->project, .base = ret->resolution};
    summary_store_read_environment(&ret->store, request->command, &request->project.sites);
}

void fix_search(struct fix_answer *answer)
{
    for (;;) {
        if (take_fault_of_package(answer))
            continue;
        AUTO(package_check) whole;
        judge_packages(answer, answer->resolution->packages, !is_all_ready(answer), &whole);
        if (supply_libraries(answer, &whole) || take_fault_of_set(answer, &whole))
            continue;
        if (!answer->fault_count)
            take_superseded(answer);
        conclude(answer, &whole.run.check);
        return;
    }
}

void fix_answer_deinit(struct fix_answer *answer)
{
    EACH_ITEM(struct fault, fault, answer->faults, answer->fault_count) {
        EACH_ITEM(struct solution, it, fault->solutions, fault->solution_count) {
            words_deinit(&it->brings);
            words_deinit(&it->notes);
        }
        words_deinit(&fault->also);
        free(fault->candidates);
        free(fault->solutions);
    }
    free(answer->faults);
    words_deinit(&answer->supplied);
    words_deinit(&answer->notes);
    words_deinit(&answer->doubts);
    words_deinit(&answer->rebuilds);
    summary_store_deinit(&answer->store);
    project_deinit(&answer->project);
}

enum status fix_status(const struct fix_answer *answer)
{
    EACH_ITEM(const struct fault, fault, answer->faults, answer->fault_count) {
        if (!fault->solution_count && !fault->trouble && !answer->project.unknown.count)
            return STATUS_NO;
    }
    return answer->verified ? STATUS_YES : STATUS_UNKNOWN;
}

enum status fix_apply(struct fix_answer *answer, struct text *out)
{
    if (project_apply(&answer->project, answer->plan) != REPLY_OK) {
        text_printf_safe(out, "Not applied: %s. The project's files are as they were.\n",
                         answer->project.message);
        return STATUS_UNKNOWN;
    }
    if (!*answer->project.prefix) {
        text_add(out, "Applied. The project has no environment here to check.\n");
        return fix_status(answer);
    }
    /* The environment now counts as it is, whatever the project says. */
    static const struct resolution nothing;
    answer->store.base = &nothing;
    summary_store_read_environment(&answer->store, answer->request->command,
                                   &answer->request->project.sites);
    AUTO(package_check) judged;
    judge_packages(answer, nothing.packages, false, &judged);
    enum check_answer result = judged.run.check.answer;
    text_printf(out, "Applied, %s.\n",
                result == CHECK_RUNS    ? "and the environment passes kimg check"
                : result == CHECK_FAILS ? "but the environment still fails kimg check"
                                        : "but kimg check cannot judge all of the environment");
    if (result == CHECK_RUNS && !answer->rebuilds.count)
        return STATUS_YES;
    return result == CHECK_FAILS ? STATUS_NO : STATUS_UNKNOWN;
}
