#include "base/string.h"
#include "cli/fix/fix.h"
#include "cli/input/bug_report/bug_report_text.h"
#include "cli/input/bug_report/package_lists.h"
#include "report/image_text.h"

static bool is_from_an_index(const struct listed_package *listed)
{
    return listed->package.manager == MANAGER_PIP && !listed->package.built_locally;
}

/* A wheel that pip lists without a tag is PyPI's, whatever it calls itself. */
static size_t pin_length(const struct listed_package *listed)
{
    return strcspn(listed->package.version, listed->is_untagged ? "+" : "");
}

static void add_pins(struct words *pins, const struct bug_report *report, bool only_suspects)
{
    EACH_LISTED(listed, report) {
        if (is_from_an_index(listed) && !*listed->other_version &&
            (listed->suspicion || !only_suspects))
            words_add(pins, "%s==%.*s", listed->name, (int)pin_length(listed),
                      listed->package.version);
    }
}

void fix_read_report(struct fix_request *request, const struct driver_list *drivers)
{
    const struct command *self = request->command;
    const char *file = request->from;
    struct bug_report *report = &request->report;
    struct project_request *project = &request->project;
    if (project->file || project->python || project->requirements.count || request->apply)
        command_refuse(self, "--from takes no -r, --python, --apply or requirement");
    struct given_facts given = {request->devices, *drivers, project->platform,
                                project->python_version};
    bug_report_init(report, bug_report_read(file), &given, self);
    if (!report->uses_python)
        command_refuse(self, "--from %s: it shows no Python; see `kimg explain`", file);
    if (report->missing | report->in_conflict) {
        struct text out = {0};
        fix_report_text(&out, request, NULL);
        (request->format == FORMAT_JSON ? command_print_error : command_print)(&out);
        exit(STATUS_UNKNOWN);
    }
    EACH_LISTED(listed, report) {
        if (listed->suspicion && listed->package.manager == MANAGER_CONDA)
            command_refuse(self,
                           "--from %s: %s is conda's, so ask for the output of `conda env export`, "
                           "and give that to -r",
                           file, listed->name);
        if (listed->suspicion)
            words_add(&request->first, "%s", listed->name);
    }
    add_pins(&project->preferences, report, false);
    add_pins(&project->requirements, report, true);
    if (!project->requirements.count)
        add_pins(&project->requirements, report, false);
    if (!project->requirements.count)
        command_refuse(self, "--from %s: none of its packages came from an index", file);
    request->devices = report->gpus;
    project->platform = report->platform;
    project->python_version = bug_report_fact(report, FACT_PYTHON);
    project->shown_python = bug_report_python(report);
}

/* Whether the resolver, and not the text, has chosen the release of a package with device code. */
static bool is_guess(const struct bug_report *report, const struct package_file *package)
{
    const struct listed_package *listed = bug_report_package(report, package->name);
    if (listed)
        return listed->suspicion &&
               !(is_from_an_index(listed) &&
                 strncmp(package->version, listed->package.version, pin_length(listed)) == 0);
    return package_usually_has_code(package->name);
}

/* A guess says nothing of the reporter's machine, and nor do the libraries that it brings. */
static void search_what_is_known(struct bug_report *report, struct fix_answer *answer)
{
    struct package_files packages = answer->resolution->packages;
    EACH_PACKAGE(it, packages) {
        if (!is_guess(report, it))
            continue;
        bool is_listed = bug_report_package(report, it->name);
        report->missing |= is_listed ? 0 : FACT_BIT(FACT_PACKAGES);
        words_add(&answer->doubts, "the reporter's %s is %s, so it was not judged", it->name,
                  is_listed ? "in no index" : "not in the text");
        words_add(&answer->project.unknown, "%s", it->name);
        for (size_t i = 0; i < json_array_size(it->brings); i++) {
            const char *name = json_text_at(it->brings, i);
            if (package_is_part_of_cuda(name) && !bug_report_package(report, name))
                words_add(&answer->project.unknown, "%s", name);
        }
    }
    EACH_ITEM(struct package_file, it, packages.items, packages.count)
        it->codeless |= words_have(&answer->project.unknown, it->name);
    fix_search(answer);
}

static void doubt_package(struct bug_report *report, const struct listed_package *listed,
                          struct fix_answer *answer)
{
    const char *name = listed->name;
    const struct package_file *file = package_files_find(answer->store.base->packages, name, false);
    bool moves = file && package_is_new(file, answer->resolution->packages);
    if (listed->suspicion && !file)
        words_add(&answer->doubts, "the reporter's %s is in no index, so it was not judged", name);
    if (moves && strcmp(name, "torch") == 0 && !report->has_package_list) {
        words_add(&answer->doubts, "the text does not list the packages that must match torch");
        report->missing |= FACT_BIT(FACT_PACKAGES);
    }
}

void fix_search_report(struct fix_request *request, struct fix_answer *answer)
{
    struct project_request *project = &request->project;
    struct bug_report *report = &request->report;
    search_what_is_known(report, answer);
    if (!answer->fault_count && answer->project.downloaded < answer->project.budget &&
        !answer->stop && project->requirements.count < project->preferences.count) {
        project->budget = answer->project.budget - answer->project.downloaded;
        words_add_all(&project->requirements, &project->preferences);
        fix_answer_deinit(answer);
        fix_open(request, answer);
        search_what_is_known(report, answer);
    }
    EACH_LISTED(listed, report)
        doubt_package(report, listed, answer);
    answer->verified &= !answer->doubts.count;
}

static void add_cause(struct text *out, const struct fix_answer *answer)
{
    const struct fault *fault = answer && answer->fault_count ? answer->faults : NULL;
    if (!fault || !fault->package) {
        text_add(out, "**The text does not settle the cause.**\n");
        return;
    }
    text_printf(out, "**Cause:** `%s %s` does not run on `", fault->name, fault->version);
    describe_device(out, fault->fit.device);
    text_printf(out, "` (`%s`).\n", cause_name(fault->fit.cause));
    const struct package_file *release = fault->solution_count ? fault->solutions->release : NULL;
    if (release)
        text_printf(out, "`%s %s` fits, %s.\n", release->name, release->version,
                    answer->verified ? "as verified from its files"
                                     : "but the fix is not verified");
}

void fix_report_text(struct text *out, const struct fix_request *request,
                     const struct fix_answer *answer)
{
    const struct bug_report *report = &request->report;
    AUTO(thread_reply) reply = {.purpose = "To fix it, run this"};
    describe_bug_report(&reply.evidence, report);
    if (request->format != FORMAT_MARKDOWN && (report->missing | report->in_conflict)) {
        begin_row(&reply.evidence, "ask for");
        describe_question(&reply.evidence, report);
        text_add(&reply.evidence, "\n");
    }
    if (answer) {
        text_add(&reply.evidence, "\n");
        fix_text(&reply.evidence, answer);
    }
    if (request->format != FORMAT_MARKDOWN) {
        text_add(out, text_string(&reply.evidence));
        return;
    }
    if (answer && answer->plan) {
        describe_plan_command(&reply.commands, answer);
        text_add(&reply.commands, "\n");
        /* The answer's text ends with the command, which gets a block of its own. */
        reply.evidence.bytes[reply.evidence.length -= reply.commands.length] = 0;
    }
    add_cause(&reply.cause, answer);
    describe_reply(out, report, &reply);
}
